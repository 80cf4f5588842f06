#pragma once

#include <utility>  // Boost 1.81's awaitable.hpp uses std::exchange without it.
// Keep this include apart from the sorted ones.

#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/intrusive/list.hpp>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>

namespace devbox::proxy {

namespace asio = boost::asio;

using Executor = asio::io_context::executor_type;
template <typename T = void>
using Task = asio::awaitable<T, Executor>;

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
inline constexpr Deadline never = Deadline::max();
inline Deadline after(Clock::duration time) { return Clock::now() + time; }

class Loop;
class Poller;

/// The one thing a task waits on. Sockets, streams and promises notify it; the task then tries each
/// of its steps again. So a task serves both directions at once, and nothing needs cancelling.
class Wakeup : public boost::intrusive::list_base_hook<
                   boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  explicit Wakeup(Loop& loop);
  Wakeup(const Wakeup&) = delete;
  Wakeup& operator=(const Wakeup&) = delete;
  ~Wakeup();

  Loop& loop() const { return loop_; }

  /// False if the deadline passed or the loop is stopping: the task must then wind up.
  Task<bool> until(Deadline deadline);
  /// Resumes the task after the caller has returned to the loop. A task that notifies itself and
  /// then waits gives the others a turn.
  void notify();
  /// Resumes the task before it returns. Only for code that the loop calls directly.
  void notify_now();

 private:
  friend Loop;
  struct Waiter;

  void resume_later(bool result);

  Loop& loop_;
  std::unique_ptr<Waiter> waiter_;
  Deadline deadline_ = never;
  bool notified_ = false;
};

/// While it lives, its task waits only for a client that has no request under way. Such a task is
/// the first to go when connections run short.
class Idle : public boost::intrusive::list_base_hook<
                 boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  explicit Idle(Wakeup& wakeup);
  Idle(const Idle&) = delete;
  Idle& operator=(const Idle&) = delete;

 private:
  friend Loop;

  Wakeup& wakeup_;
  Clock::time_point since_ = Clock::now();
};

/// Hands work to the loop from any thread. It may outlive the loop, and then drops the work.
using Mailbox = std::function<void(std::function<void()>)>;

/// The proxy's event loop. Only its mailbox is for other threads.
class Loop {
 public:
  Loop();
  ~Loop();

  /// Returns after `stop`, when every task has ended.
  void run();
  void stop();
  bool stopping() const { return stopping_; }

  /// For a task that serves one client. If it throws, that client's connection is dropped.
  void spawn(Task<> task);
  /// For a task that the others depend on. What it throws leaves `run`.
  void spawn_essential(Task<> task);
  /// Runs `work` after what is ready now.
  void defer(std::function<void()> work);
  /// Lets every task look at its world again.
  void notify_all();
  /// Ends the wait of the task that has been Idle longest, as its deadline would. False if none
  /// has been idle for `least`.
  bool end_idlest(Clock::duration least);

  const Mailbox& mailbox() const { return mailbox_; }
  Poller& poller();

 private:
  friend Wakeup;
  friend Idle;
  struct State;

  void note_task_ended();
  void watch(Deadline deadline);
  void expire();

  asio::io_context context_;
  std::unique_ptr<State> state_;
  boost::intrusive::list<Wakeup, boost::intrusive::constant_time_size<false>> wakeups_;
  boost::intrusive::list<Idle, boost::intrusive::constant_time_size<false>> idle_;
  Mailbox mailbox_;
  Deadline next_check_ = never;
  std::size_t tasks_ = 0;
  bool stopping_ = false;
};

}  // namespace devbox::proxy
