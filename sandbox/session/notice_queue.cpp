#include "sandbox/session/notice_queue.hpp"

#include <sys/eventfd.h>

#include "sys/error.hpp"

namespace devbox::sandbox {

NoticeQueue::NoticeQueue()
    : signal_(sys::checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd")) {}

void NoticeQueue::add(std::string line) {
  const std::lock_guard lock(mutex_);
  lines_.push_back(std::move(line));
  ::eventfd_write(signal_.get(), 1);
}

std::vector<std::string> NoticeQueue::take() {
  const std::lock_guard lock(mutex_);
  eventfd_t count = 0;
  ::eventfd_read(signal_.get(), &count);
  return std::exchange(lines_, {});
}

}  // namespace devbox::sandbox
