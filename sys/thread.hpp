#pragma once

#include <functional>
#include <thread>

#include "sys/descriptor.hpp"

namespace devbox::sys {

/// The one way to start a thread in the launcher. It takes no signals, which are the session's.
/// Throws `std::system_error` at the limit on processes.
std::jthread start_thread(std::function<void()> work);

/// A thread that is stopped and joined with its owner.
class Worker {
 public:
  /// `work` returns soon after the descriptor `stop` becomes readable.
  explicit Worker(std::function<void(int stop)> work);
  ~Worker();

 private:
  Pipe stop_;
  std::jthread thread_;
};

}  // namespace devbox::sys
