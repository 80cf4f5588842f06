#include "workspace/view/workers.hpp"

#include <thread>

namespace devbox::workspace::view {

void Workers::run(std::function<void()> job) {
  constexpr std::size_t most_threads = 16;
  const std::lock_guard lock(mutex_);
  if (idle_ <= jobs_.size() && threads_ < most_threads) {
    try {
      std::thread(&Workers::work, this).detach();
      ++threads_;
    } catch (const std::system_error&) {
      // The sandbox shares the user's limit on processes, and can use it up.
      if (threads_ == 0) throw;
    }
  }
  jobs_.push_back(std::move(job));
  wakeup_.notify_one();
}

void Workers::work() {
  for (;;) {
    std::unique_lock lock(mutex_);
    ++idle_;
    wakeup_.wait(lock, [&] { return !jobs_.empty(); });
    --idle_;
    const auto job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

}  // namespace devbox::workspace::view
