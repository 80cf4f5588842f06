#include "sys/signals.hpp"

namespace devbox::sys {

sigset_t signal_set(std::initializer_list<int> signals) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int signal : signals) ::sigaddset(&set, signal);
  return set;
}

void discard_pending(const sigset_t& signals) {
  for (const timespec at_once{}; ::sigtimedwait(&signals, nullptr, &at_once) > 0;) continue;
}

BlockedSignals::BlockedSignals() {
  sigset_t all;
  ::sigfillset(&all);
  // A crash comes whether or not it is blocked, but only an open signal reaches a sanitizer.
  for (const int crash : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) ::sigdelset(&all, crash);
  ::pthread_sigmask(SIG_BLOCK, &all, &before_);
}

BlockedSignals::BlockedSignals(const sigset_t& signals) {
  ::pthread_sigmask(SIG_BLOCK, &signals, &before_);
}

BlockedSignals::~BlockedSignals() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

}  // namespace devbox::sys
