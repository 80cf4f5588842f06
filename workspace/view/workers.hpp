#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace devbox::workspace::view {

/// Threads for calls that wait for the disk or for devbox. They start as they are needed, and last
/// as long as the process.
class Workers {
 public:
  void run(std::function<void()> job);

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable wakeup_;
  std::deque<std::function<void()>> jobs_;
  std::size_t threads_ = 0;
  std::size_t idle_ = 0;
};

}  // namespace devbox::workspace::view
