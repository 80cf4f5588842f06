#pragma once

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "sys/descriptor.hpp"

namespace devbox::workspace::view {

/// A change of the host's, to be made again through the mount so that watchers inside hear of it.
/// The server answers its requests without touching anything.
struct Replay {
  enum class Kind { creation, removal, write };
  bool operator==(const Replay&) const = default;

  Kind kind;
  std::uint64_t parent;
  std::string directory;  ///< The parent's path from the root of the mount.
  std::string name;
  mode_t type;
  std::uint64_t removed = 0;  ///< The node that the name had.
};

/// Tells the kernel what to forget. That waits for locks which a request can hold, so it has a
/// thread of its own, for as long as the process lives.
class Notifier {
 public:
  /// Of the mount: its /dev/fuse, and its root.
  Notifier(int device, sys::Descriptor root);
  void start();

  /// Also drops whatever is mounted there.
  void forget_name(std::uint64_t parent, std::string_view name);
  /// Writes back and drops a file's cached pages, or a directory's listing.
  void forget_content(std::uint64_t node);
  /// Has `run_completions` call `action` once the kernel has forgotten all that was asked so far.
  void then(std::function<void()> action);
  bool has_forgotten_all() const { return unfinished_ == 0; }
  /// Comes after all forgetting, and is left out if too many wait.
  void replay(Replay change);

  /// Readable while there are completions.
  int descriptor() const { return completed_.get(); }
  void run_completions();

  /// The replay that a request of the thread `thread` belongs to, if any.
  std::optional<Replay> replay_of(pid_t thread);

 private:
  struct Job {
    std::uint64_t node = 0;  ///< Zero for a completion.
    std::string name;
  };

  void add(Job job);
  void run();
  void forget(const Job& job) const;
  void perform(const Replay& change) const;

  sys::Descriptor device_;
  sys::Descriptor root_;
  sys::Descriptor completed_;
  std::deque<std::function<void()>> completions_;
  std::atomic<pid_t> thread_ = -1;
  std::atomic<std::size_t> unfinished_ = 0;
  std::mutex mutex_;
  std::condition_variable wakeup_;
  std::deque<Job> jobs_;
  std::deque<Replay> replays_;
  std::optional<Replay> current_;
};

}  // namespace devbox::workspace::view
