#include "sys/thread.hpp"

#include "sys/signals.hpp"

namespace devbox::sys {

std::jthread start_thread(std::function<void()> work) {
  const BlockedSignals blocked;
  return std::jthread(std::move(work));
}

Worker::Worker(std::function<void(int stop)> work)
    : stop_(make_pipe()),
      thread_(start_thread(std::bind_front(std::move(work), stop_.read.get()))) {}

Worker::~Worker() { std::ignore = write_all(stop_.write.get(), "x"); }

}  // namespace devbox::sys
