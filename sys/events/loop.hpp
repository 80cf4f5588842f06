#pragma once

#include <chrono>
#include <functional>
#include <memory>

/// Asio's event loop, behind a header that does not include it.
namespace devbox::sys {

/// Runs the callbacks of its `Watch`es and `Timer`s one at a time, on a thread of its own with all
/// signals blocked. While it runs, only callbacks may make, use or destroy those. A callback must
/// not throw, and may destroy what called it.
class EventLoop {
 public:
  using Clock = std::chrono::steady_clock;
  using Callback = std::function<void()>;

  /// Starts no thread yet.
  EventLoop();
  ~EventLoop();

  void start();
  /// Waits for a running callback. The others stay pending.
  void stop();

  /// Runs `action` on the loop's thread, waits for it, and throws what it throws. While the loop
  /// does not run, it runs `action` itself. Not for callbacks, nor during `start` or `stop`.
  void call(const Callback& action);

  /// For a loop that does not run: handles one event on this thread, and waits for it until
  /// `deadline`. False if none came.
  bool step(Clock::time_point deadline = {});

 private:
  friend class Watch;
  friend class Timer;
  struct State;

  std::unique_ptr<State> state_;
};

/// Waits for a descriptor, which it does not own. Both `loop` and the descriptor must outlive it.
/// Each callback is called once, and replaces one that still waits.
class Watch {
 public:
  /// What becomes of the descriptor. One that others use too is left as it is.
  enum class Mode { non_blocking, unchanged };

  /// Throws if the kernel has no room for it.
  Watch(EventLoop& loop, int fd, Mode mode = Mode::non_blocking);
  Watch(const Watch&) = delete;
  ~Watch();

  void on_readable(EventLoop::Callback callback);
  void on_writable(EventLoop::Callback callback);
  /// Also for an error or urgent data. It comes before the other two, which a hang-up calls too.
  void on_hang_up(EventLoop::Callback callback);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

/// `loop` must outlive it.
class Timer {
 public:
  explicit Timer(EventLoop& loop);
  Timer(const Timer&) = delete;
  ~Timer();

  /// Calls `callback` once. It replaces one that still waits.
  void at(EventLoop::Clock::time_point time, EventLoop::Callback callback);
  void cancel();

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace devbox::sys
