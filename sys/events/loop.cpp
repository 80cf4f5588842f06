#include "sys/events/loop.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <fcntl.h>

#include <future>

#include "sys/error.hpp"
#include "sys/thread.hpp"

namespace devbox::sys {
namespace {

namespace asio = boost::asio;
using Callback = EventLoop::Callback;
using Waitable = asio::posix::stream_descriptor;

/// Asio delivers what was ready before a cancellation, so its handlers hold callbacks weakly.
using Slot = std::shared_ptr<Callback>;

auto handler_for(const Slot& slot) {
  return [weak = std::weak_ptr(slot)](const boost::system::error_code&) {
    if (const Slot alive = weak.lock()) std::exchange(*alive, {})();
  };
}

[[noreturn]] void throw_as_errno(const boost::system::system_error& error) {
  errno = error.code().value();
  throw_errno("cannot wait for events");
}

}  // namespace

struct EventLoop::State {
  asio::io_context context{1};
  asio::executor_work_guard<asio::io_context::executor_type> work{context.get_executor()};
  /// Asio opens its descriptors with the first object, and a shortage should show here.
  asio::steady_timer first_object{context};
  std::jthread thread;
};

EventLoop::EventLoop() try : state_(std::make_unique<State>()) {
} catch (const boost::system::system_error& error) {
  throw_as_errno(error);
}

EventLoop::~EventLoop() { stop(); }

void EventLoop::start() {
  state_->thread = start_thread([this] { state_->context.run(); });
}

void EventLoop::stop() {
  if (!state_->thread.joinable()) return;
  state_->context.stop();
  state_->thread.join();
  state_->context.restart();
}

void EventLoop::call(const Callback& action) {
  if (!state_->thread.joinable()) return action();
  std::exception_ptr failure;
  std::promise<void> done;
  const std::future<void> finished = done.get_future();
  asio::post(state_->context, [&, done = std::move(done)]() mutable {
    try {
      action();
    } catch (...) {
      failure = std::current_exception();
    }
    done.set_value();
  });
  finished.wait();
  if (failure) std::rethrow_exception(failure);
}

bool EventLoop::step(Clock::time_point deadline) {
  // With a deadline, Asio wakes each second.
  if (deadline == Clock::time_point::max()) return state_->context.run_one() > 0;
  return state_->context.poll_one() > 0 || state_->context.run_one_until(deadline) > 0;
}

struct Watch::State {
  void await(Waitable::wait_type what, const Slot& slot, Callback callback) {
    const bool waits = std::exchange(*slot, std::move(callback)) != nullptr;
    if (!waits) descriptor.async_wait(what, handler_for(slot));
  }

  Waitable descriptor;
  Slot readable = std::make_shared<Callback>();
  Slot writable = std::make_shared<Callback>();
  Slot hung_up = std::make_shared<Callback>();
};

Watch::Watch(EventLoop& loop, int fd, Mode mode) try
    : state_(new State{Waitable(loop.state_->context, fd)}) {
  // Some versions of Asio set the flag before their first wait, unless they have done so before.
  const int flags = ::fcntl(fd, F_GETFL);
  boost::system::error_code ignored;
  state_->descriptor.native_non_blocking(true, ignored);
  if (mode != Mode::non_blocking) ::fcntl(fd, F_SETFL, flags);
} catch (const boost::system::system_error& error) {
  throw_as_errno(error);
}

Watch::~Watch() { state_->descriptor.release(); }

void Watch::on_readable(Callback callback) {
  state_->await(Waitable::wait_read, state_->readable, std::move(callback));
}

void Watch::on_writable(Callback callback) {
  state_->await(Waitable::wait_write, state_->writable, std::move(callback));
}

void Watch::on_hang_up(Callback callback) {
  state_->await(Waitable::wait_error, state_->hung_up, std::move(callback));
}

struct Timer::State {
  asio::steady_timer timer;
  Slot slot;
};

Timer::Timer(EventLoop& loop) : state_(new State{asio::steady_timer(loop.state_->context)}) {}

Timer::~Timer() = default;

void Timer::at(EventLoop::Clock::time_point time, Callback callback) {
  state_->slot = std::make_shared<Callback>(std::move(callback));
  state_->timer.expires_at(time);
  state_->timer.async_wait(handler_for(state_->slot));
}

void Timer::cancel() { state_->slot.reset(); }

}  // namespace devbox::sys
