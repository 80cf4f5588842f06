#include "sys/clock.hpp"

#include <algorithm>
#include <ctime>
#include <mutex>

namespace devbox::sys {
namespace {

using std::chrono::nanoseconds;

nanoseconds read_clock(clockid_t clock) noexcept {
  timespec time{};
  ::clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

// The two clocks keep step, also through sleep and NTP's slewing, unless the first is set. They are
// read in an order in which a delay between the readings never looks like a setback.
const nanoseconds wall_at_start = read_clock(CLOCK_REALTIME);
const nanoseconds uptime_at_start = read_clock(CLOCK_BOOTTIME);

}  // namespace

nanoseconds clock_setback() {
  static std::mutex mutex;
  static nanoseconds furthest{};
  const nanoseconds elapsed = read_clock(CLOCK_BOOTTIME) - uptime_at_start;
  const nanoseconds shown = read_clock(CLOCK_REALTIME) - wall_at_start;
  const std::lock_guard lock(mutex);
  return furthest = std::max(furthest, elapsed - shown);
}

}  // namespace devbox::sys
