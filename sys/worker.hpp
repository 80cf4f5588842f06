#pragma once

#include <csignal>
#include <functional>
#include <thread>

#include "sys/descriptor.hpp"

namespace devbox::sys {

/// Blocks signals in this thread for a scope. Threads started meanwhile keep them blocked.
class BlockedSignals {
 public:
  /// All of them.
  BlockedSignals();
  explicit BlockedSignals(const sigset_t& signals);
  BlockedSignals(const BlockedSignals&) = delete;
  ~BlockedSignals();

 private:
  sigset_t before_{};
};

/// A thread that takes no signals, and is stopped and joined with its owner.
class Worker {
 public:
  /// `work` returns soon after the descriptor `stop` becomes readable.
  explicit Worker(std::function<void(int stop)> work);
  ~Worker();

 private:
  Pipe stop_;
  std::thread thread_;
};

}  // namespace devbox::sys
