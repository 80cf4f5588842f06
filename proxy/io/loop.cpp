#include "proxy/io/loop.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <mutex>

#include "proxy/io/poller.hpp"

namespace devbox::proxy {
namespace {

using Token = asio::use_awaitable_t<Executor>;
using Handler = asio::async_result<Token, void(bool)>::handler_type;

/// Bounds how often all deadlines are scanned.
constexpr std::chrono::milliseconds deadline_grain{5};

struct Inbox {
  std::mutex mutex;
  asio::io_context* context;
};

}  // namespace

struct Wakeup::Waiter {
  Handler take() {
    Handler taken = std::move(*handler);
    handler.reset();
    return taken;
  }

  std::optional<Handler> handler;
};

struct Loop::State {
  Poller poller;
  asio::steady_timer timer;
  std::shared_ptr<Inbox> inbox = std::make_shared<Inbox>();
};

Wakeup::Wakeup(Loop& loop) : loop_(loop), waiter_(std::make_unique<Waiter>()) {
  loop.wakeups_.push_back(*this);
}

Wakeup::~Wakeup() = default;

Task<bool> Wakeup::until(Deadline deadline) {
  const auto suspend = [this, deadline](Handler handler) {
    waiter_->handler.emplace(std::move(handler));
    deadline_ = deadline;
    if (loop_.stopping_) return resume_later(false);
    if (std::exchange(notified_, false)) return resume_later(Clock::now() < deadline);
    loop_.watch(deadline);
  };
  Token token;
  return asio::async_initiate<Token, void(bool)>(suspend, token);
}

void Wakeup::notify() {
  notified_ = !waiter_->handler;
  if (waiter_->handler) resume_later(Clock::now() < deadline_);
}

void Wakeup::notify_now() {
  notified_ = !waiter_->handler;
  if (waiter_->handler) waiter_->take()(true);
}

void Wakeup::resume_later(bool result) {
  asio::post(loop_.context_, [handler = waiter_->take(), result]() mutable { handler(result); });
}

Idle::Idle(Wakeup& wakeup) : wakeup_(wakeup) { wakeup.loop().idle_.push_back(*this); }

Loop::Loop()
    : context_(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO),
      state_(new State{Poller(context_), asio::steady_timer(context_)}) {
  state_->inbox->context = &context_;
  mailbox_ = [inbox = state_->inbox](std::function<void()> work) {
    const std::lock_guard lock(inbox->mutex);
    if (inbox->context != nullptr) asio::post(*inbox->context, std::move(work));
  };
}

Loop::~Loop() {
  const std::lock_guard lock(state_->inbox->mutex);
  state_->inbox->context = nullptr;
}

Poller& Loop::poller() { return state_->poller; }

void Loop::run() { context_.run(); }

void Loop::stop() {
  stopping_ = true;
  expire();
  if (tasks_ == 0) context_.stop();
}

void Loop::spawn(Task<> task) {
  ++tasks_;
  asio::co_spawn(context_.get_executor(), std::move(task),
                 [this](const std::exception_ptr&) { note_task_ended(); });
}

void Loop::spawn_essential(Task<> task) {
  ++tasks_;
  asio::co_spawn(context_.get_executor(), std::move(task), [this](const std::exception_ptr& error) {
    note_task_ended();
    if (error) std::rethrow_exception(error);
  });
}

void Loop::note_task_ended() {
  if (--tasks_ == 0 && stopping_) context_.stop();
}

void Loop::defer(std::function<void()> work) { asio::post(context_, std::move(work)); }

void Loop::notify_all() {
  for (Wakeup& wakeup : wakeups_) wakeup.notify();
}

bool Loop::end_idlest(Clock::duration least) {
  const Clock::time_point latest = Clock::now() - least;
  for (Idle& idle : idle_) {
    if (idle.since_ > latest) break;
    if (!idle.wakeup_.waiter_->handler) continue;
    idle.wakeup_.resume_later(false);
    return true;
  }
  return false;
}

// One timer serves all deadlines. Most waits end early, so they cost one comparison here.
void Loop::watch(Deadline deadline) {
  if (deadline >= next_check_) return;
  next_check_ = deadline;
  state_->timer.expires_at(deadline);
  state_->timer.async_wait([this](const boost::system::error_code& error) {
    if (!error) expire();
  });
}

void Loop::expire() {
  const Deadline now = Clock::now();
  Deadline next = next_check_ = never;
  for (Wakeup& wakeup : wakeups_) {
    if (!wakeup.waiter_->handler) continue;
    if (stopping_ || wakeup.deadline_ <= now) {
      wakeup.resume_later(false);
    } else {
      next = std::min(next, wakeup.deadline_);
    }
  }
  watch(std::max(next, now + deadline_grain));
}

}  // namespace devbox::proxy
