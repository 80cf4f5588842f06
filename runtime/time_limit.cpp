#include "runtime/time_limit.hpp"

#include <unistd.h>

#include <algorithm>

#include "sys/signals.hpp"

namespace devbox::runtime {
namespace {

using Clock = sys::EventLoop::Clock;

constexpr std::chrono::seconds grace{5};
/// The clock counts no further than 292 years.
constexpr std::chrono::seconds longest = std::chrono::years(100);

}  // namespace

TimeLimit::TimeLimit(sys::EventLoop& loop, std::function<void()> kill)
    : loop_(loop), kill_(std::move(kill)), timer_(loop) {}

void TimeLimit::start(std::chrono::seconds limit) {
  loop_.call([&] { timer_.at(Clock::now() + std::min(limit, longest), [this] { expire(); }); });
}

void TimeLimit::expire() {
  expired_ = true;
  ::kill(::getpid(), SIGTERM);
  timer_.at(Clock::now() + grace, kill_);
}

bool TimeLimit::stop() {
  loop_.call([this] { timer_.cancel(); });
  // If the session was over by then, the signal still waits, and would end devbox.
  if (expired_) sys::discard_pending(sys::signal_set({SIGTERM}));
  return expired_;
}

}  // namespace devbox::runtime
