#pragma once

#include <future>
#include <list>

#include "sys/ipc/handlers.hpp"
#include "workspace/view/cores.hpp"
#include "workspace/view/file_system.hpp"

namespace devbox::workspace::view {

/// What devbox asks of the server.
namespace calls {

/// Answered once the kernel has forgotten all that the host has changed so far.
struct CatchUp {
  using Reply = sys::ipc::Done;
};

/// The sandbox has ended.
struct Finish {
  using Reply = Summary;
};

/// Answered through `Server::Hooks::on_ping`.
struct Ping {};

}  // namespace calls

/// The loop of the view's process.
class Server {
 public:
  struct Hooks {
    BindNatively bind;
    AskLockKind lock_kind;
    Reports reports;
    /// The secrets that were there at launch have all been handed to `Services::on_secret`.
    std::function<void()> on_surveyed;
    std::function<void()> on_ping;
  };

  /// `gate` and `devbox` must outlive it. It opens what it needs, and starts no thread yet.
  Server(Gate& gate, Mounted mounted, sys::ipc::Channel& devbox, Hooks hooks,
         std::chrono::nanoseconds launch);

  /// Serves until devbox has gone, and then ends the process.
  [[noreturn]] void run();

 private:
  using Clock = std::chrono::steady_clock;
  struct Waiting {
    std::string request;
    Clock::time_point until;
    bool interrupted = false;  ///< The kernel says so only once.
  };

  void start_walk();
  void end_walk();
  void serve(std::string_view bytes, bool interrupted = false);
  void interrupt(std::uint64_t unique);
  /// Answers `waiting` if a signal ends it, as it would on a disk.
  bool give_up(const Waiting& waiting);
  void retry(bool all);
  /// Attends to all but the kernel's requests. If `wait`, sleeps until there is something to do.
  void attend(bool wait);

  Gate& gate_;
  sys::ipc::Channel& devbox_;
  Hooks hooks_;
  FileSystem file_system_;
  Cores cores_;
  sys::ipc::Handlers handlers_;
  sys::Descriptor walked_;
  std::future<Tree::Findings> walk_;
  std::list<Waiting> waiting_;
  bool mounted_ = true;
  Clock::time_point checkpoint_at_ = Clock::time_point::max();
  Clock::time_point quiet_from_;  ///< When work that can wait may begin.
};

}  // namespace devbox::workspace::view
