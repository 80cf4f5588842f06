#pragma once

#include <csignal>
#include <initializer_list>

namespace devbox::sys {

sigset_t signal_set(std::initializer_list<int> signals);

/// Drops those of `signals` that are pending. They must be blocked.
void discard_pending(const sigset_t& signals);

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

}  // namespace devbox::sys
