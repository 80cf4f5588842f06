#include "workspace/view/cores.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "sys/text.hpp"

namespace devbox::workspace::view {

Cores::Cores()
    : load_(::open("/proc/loadavg", O_RDONLY | O_CLOEXEC)),
      count_(std::thread::hardware_concurrency()) {}

bool Cores::are_enough(std::chrono::steady_clock::time_point now) {
  if (now < next_look_) return enough_;
  next_look_ = now + std::chrono::microseconds(200);
  std::array<char, 128> line{};
  std::ignore = ::pread(load_.get(), line.data(), line.size() - 1, 0);
  // The fourth field starts with the number of runnable threads (proc_loadavg(5)).
  const auto fields = sys::split(line.data(), ' ');
  const auto runnable =
      sys::parse_number(fields.size() > 3 ? fields[3].substr(0, fields[3].find('/')) : "");
  return enough_ = runnable.value_or(0) <= count_;
}

}  // namespace devbox::workspace::view
