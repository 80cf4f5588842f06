#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/locations.hpp"
#include "sys/worker.hpp"

/// How the user's other commands reach a live run: one Unix socket for each run, in devbox's state
/// directory, which no sandbox can see. A call is one message of words, and so is its reply.
namespace devbox::runtime {

using Words = std::vector<std::string>;

struct ControlRequest {
  Words words;  ///< Those after the verb.
  std::vector<sys::Descriptor> descriptors;
  /// A SOCK_SEQPACKET socket. To talk on after the reply, keep a duplicate of it.
  int connection;
};

class ControlServer {
 public:
  /// Returns the reply. What it throws is thrown again in the caller.
  using Handler = std::function<Words(ControlRequest&)>;

  /// Listens, and starts no thread yet. The verb "info" is built in: the run's project and pid.
  ControlServer(const config::Locations& locations, const std::string& run);
  ~ControlServer();

  /// Only before `start`.
  void on(const std::string& verb, Handler handler);
  /// Runs the handlers one at a time, on a thread with all signals blocked.
  void start();
  /// Waits for a running handler, and removes the socket. Call it before what handlers use is gone.
  void stop();

 private:
  void serve(int stop);
  void answer(int connection);

  sys::Path path_;
  sys::Descriptor listener_;
  std::map<std::string, Handler> handlers_;
  std::optional<sys::Worker> worker_;
};

struct ControlReply {
  Words words;
  sys::Descriptor connection;
};

struct LiveRun {
  /// A run of this project, which may have ended.
  static LiveRun named(const config::Locations& locations, const std::string& id);

  /// Nothing if the run has ended. Throws what the handler threw, or if no reply comes in time,
  /// as when the run is suspended; it then acts on the call when it resumes.
  std::optional<ControlReply> call(
      const Words& verb_and_words, std::span<const int> descriptors = {},
      std::chrono::milliseconds patience = std::chrono::seconds(10)) const;

  std::string id;
  sys::Path socket;
};

enum class Runs { of_project, of_user };

/// Oldest first. Removes the sockets of runs that were killed.
std::vector<LiveRun> live_runs(const config::Locations& locations, Runs which = Runs::of_project);

}  // namespace devbox::runtime
