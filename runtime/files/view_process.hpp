#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <thread>

#include "runtime/files/leak_guard_feed.hpp"
#include "sys/forked_child.hpp"
#include "sys/ipc/handlers.hpp"
#include "workspace/gate/file_event.hpp"
#include "workspace/gate/services.hpp"
#include "workspace/gate/summary.hpp"

namespace devbox::runtime {

/// The confined process that serves the view, as devbox drives it. It dies with devbox. What it may
/// not do itself, it asks for: running git, and mounting.
class ViewProcess {
 public:
  /// Mounts the view in `mount_namespace`, and forks, so it comes before any thread. `plan` and
  /// `feed` must outlive it. `on_loss` is called, on any thread, if the server dies or stands
  /// still.
  ViewProcess(const workspace::Plan& plan, workspace::Services services, int mount_namespace,
              LeakGuardFeed& feed, const std::function<void()>& scrub,
              std::function<void()> on_loss);
  ~ViewProcess();

  /// Where that namespace has the view of `path`, which lies in a grant.
  sys::Path source_of(const sys::Path& path) const;
  bool holds(const sys::Path& source) const { return sys::is_within(source, place_); }

  /// Starts the threads that answer the server.
  void start();
  using Record = std::function<void(std::vector<workspace::FileEvent>)>;
  void follow(Record record);
  /// `notify` gets what the user must hear at once, on another thread.
  void announce_to(LeakGuardFeed::Notify notify);
  /// Returns once the sandbox sees all that the host has done so far. Any thread may call it.
  void catch_up();
  /// Once the sandbox is empty. Throws if the server was lost.
  workspace::Summary finish();
  /// Ends the server and the threads.
  void stop();
  /// Throws what the server has died of, if it has.
  void throw_if_dead();

 private:
  void answer_requests();

  const workspace::Plan& plan_;
  workspace::Services services_;
  int mount_namespace_;
  LeakGuardFeed& feed_;
  std::function<void()> on_loss_;
  std::mutex listeners_mutex_;
  Record record_;
  LeakGuardFeed::Notify notify_;
  sys::Path place_;
  sys::ForkedChild process_;
  std::optional<sys::ipc::Channel> orders_;
  std::optional<sys::ipc::Channel> requests_;
  std::optional<sys::ipc::Channel> mounts_;
  std::list<std::jthread> threads_;
  std::atomic<bool> ending_ = false;
  std::atomic<bool> stood_still_ = false;
};

}  // namespace devbox::runtime
