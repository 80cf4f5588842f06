#include "audit/ship/deadline.hpp"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "config/limits.hpp"

namespace devbox::audit {

namespace chrono = std::chrono;
namespace limits = config::limits;

bool StopDeadline::poll(int fd, short events, chrono::milliseconds most) {
  if (end_)
    most = std::min(most, chrono::ceil<chrono::milliseconds>(*end_ - chrono::steady_clock::now()));
  std::array<pollfd, 2> watched{{{fd, events}, {end_ ? -1 : stop_, POLLIN}}};
  const int milliseconds = std::max(0, static_cast<int>(most.count()));
  TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), milliseconds));
  if (watched[1].revents != 0) end_ = chrono::steady_clock::now() + limits::shipping_exit_time;
  return watched[0].revents != 0;
}

bool StopDeadline::wait(int fd, short events, chrono::milliseconds most) {
  if (has_passed()) return false;
  const bool was_stopping = end_.has_value();
  return poll(fd, events, most) || (end_ && !was_stopping && poll(fd, events, most));
}

bool StopDeadline::sleep(chrono::milliseconds time) {
  if (!end_) poll(-1, 0, time);
  return end_.has_value();
}

}  // namespace devbox::audit
