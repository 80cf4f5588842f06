#include "sys/worker.hpp"

namespace devbox::sys {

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

Worker::Worker(std::function<void(int stop)> work) : stop_(make_pipe()) {
  const BlockedSignals blocked;
  thread_ = std::thread(std::move(work), stop_.read.get());
}

Worker::~Worker() {
  std::ignore = write_all(stop_.write.get(), "x");
  thread_.join();
}

}  // namespace devbox::sys
