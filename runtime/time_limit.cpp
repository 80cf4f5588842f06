#include "runtime/time_limit.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

namespace devbox::runtime {
namespace {

constexpr std::chrono::seconds grace{5};

bool is_stopped_within(int stop, std::chrono::seconds time) {
  pollfd watched{stop, POLLIN};
  const timespec span{time.count(), 0};
  return TEMP_FAILURE_RETRY(::ppoll(&watched, 1, &span, nullptr)) > 0;
}

}  // namespace

TimeLimit::TimeLimit(std::chrono::seconds limit, std::function<void()> kill)
    : worker_(std::in_place, [this, limit, kill = std::move(kill)](int stop) {
        if (is_stopped_within(stop, limit)) return;
        expired_ = true;
        ::kill(::getpid(), SIGTERM);
        if (!is_stopped_within(stop, grace)) kill();
      }) {}

bool TimeLimit::stop() {
  worker_.reset();
  if (!expired_) return false;
  // If the session was over by then, the signal still waits, and would end devbox.
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGTERM);
  const timespec at_once{};
  ::sigtimedwait(&signals, nullptr, &at_once);
  return true;
}

}  // namespace devbox::runtime
