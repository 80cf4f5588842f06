#pragma once

#include <chrono>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "config/locations.hpp"
#include "sys/events/acceptor.hpp"
#include "sys/ipc/handlers.hpp"

/// How the user's other commands reach a live run: one Unix socket for each run, in devbox's state
/// directory, which no sandbox can see. A connection carries one call of messages.hpp.
namespace devbox::runtime {

class ControlServer {
 public:
  /// Listens. The handlers run on `loop`, which must have stopped before this ends.
  ControlServer(sys::EventLoop& loop, const config::Locations& locations, const std::string& run);
  /// Removes the socket.
  ~ControlServer();

  /// To be added to before the loop starts.
  sys::ipc::Handlers& handlers() { return handlers_; }

 private:
  struct Caller;

  void accept(sys::Descriptor connection);
  void hear(std::list<Caller>::iterator caller);

  sys::EventLoop& loop_;
  sys::Path path_;
  sys::ipc::Handlers handlers_;
  std::list<Caller> callers_;
  sys::Acceptor acceptor_;
};

struct LiveRun {
  /// A run of this project, which may have ended.
  static LiveRun named(const config::Locations& locations, const std::string& id);

  /// Nothing if the run has ended. Throws what the handler threw, or if no reply comes in time,
  /// as when the run is suspended; it then acts on the call when it resumes.
  template <sys::ipc::Call M>
  std::optional<typename M::Reply> call(
      const M& request, std::chrono::milliseconds patience = std::chrono::seconds(10)) const {
    auto reply = exchange([&](sys::ipc::Channel& run) { run.send(request); }, patience);
    if (!reply) return std::nullopt;
    return reply->template open_reply<M>();
  }

  /// The same, but throws if the run has ended.
  template <sys::ipc::Call M>
  typename M::Reply require(const M& request) const {
    auto reply = call(request);
    if (!reply) throw sys::Error("run " + id + " has ended");
    return *std::move(reply);
  }

  std::string id;
  sys::Path socket;

 private:
  std::optional<sys::ipc::Envelope> exchange(const std::function<void(sys::ipc::Channel&)>& send,
                                             std::chrono::milliseconds patience) const;
};

enum class Runs { of_project, of_user };

/// Oldest first. Removes the sockets of runs that were killed.
std::vector<LiveRun> live_runs(const config::Locations& locations, Runs which = Runs::of_project);

/// The user's one live run whose id starts or ends with `id`; with no `id`, this project's one.
LiveRun choose_live_run(const config::Locations& locations, const std::string& id);

}  // namespace devbox::runtime
