#include "sys/events/loop.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>

#include <optional>
#include <thread>

#include "sys/descriptor.hpp"
#include "sys/error.hpp"

namespace devbox::sys {
namespace {

void run_dry(EventLoop& loop) {
  while (loop.step()) continue;
}

TEST_CASE("a watch calls its latest callback once, and again while the descriptor is ready") {
  EventLoop loop;
  const Pipe pipe = make_pipe();
  Watch watch(loop, pipe.read.get());
  std::string calls;
  watch.on_readable([&] { calls += "replaced"; });
  watch.on_readable([&] { calls += "a"; });
  run_dry(loop);
  CHECK(calls.empty());
  REQUIRE(write_all(pipe.write.get(), "x"));
  run_dry(loop);
  CHECK(calls == "a");
  watch.on_readable([&] { calls += "b"; });
  run_dry(loop);
  CHECK(calls == "ab");
}

TEST_CASE("a watch that is destroyed is not called, even if it was ready") {
  EventLoop loop;
  const Pipe one = make_pipe();
  const Pipe other = make_pipe();
  std::optional<Watch> first(std::in_place, loop, one.write.get());
  std::optional<Watch> second(std::in_place, loop, other.write.get());
  int calls = 0;
  const auto end_both = [&] {
    first.reset();
    second.reset();
    ++calls;
  };
  first->on_writable(end_both);
  second->on_writable(end_both);
  run_dry(loop);
  CHECK(calls == 1);
  CHECK(write_all(one.write.get(), "still open"));
}

TEST_CASE("a watch can leave its descriptor blocking") {
  EventLoop loop;
  const Pipe pipe = make_pipe();
  Watch kept(loop, pipe.read.get(), Watch::Mode::unchanged);
  bool called = false;
  kept.on_readable([&] { called = true; });
  REQUIRE(write_all(pipe.write.get(), "x"));
  run_dry(loop);
  CHECK(called);
  CHECK((::fcntl(pipe.read.get(), F_GETFL) & O_NONBLOCK) == 0);
}

TEST_CASE("a hang-up is told first, and data is none") {
  EventLoop loop;
  Pipe pipe = make_pipe();
  Watch watch(loop, pipe.read.get());
  std::string calls;
  watch.on_hang_up([&] { calls += "hang-up"; });
  REQUIRE(write_all(pipe.write.get(), "x"));
  run_dry(loop);
  CHECK(calls.empty());
  watch.on_readable([&] { calls += ", readable"; });
  pipe.write.reset();
  run_dry(loop);
  CHECK(calls == "hang-up, readable");
}

TEST_CASE("a timer that is set again or cancelled forgets its callback") {
  EventLoop loop;
  Timer timer(loop);
  Timer cancelled(loop);
  std::string calls;
  const auto now = EventLoop::Clock::now();
  cancelled.at(now, [&] { calls += "cancelled"; });
  cancelled.cancel();
  timer.at(now, [&] { calls += "replaced"; });
  timer.at(now + std::chrono::milliseconds(1), [&] { calls += "due"; });
  while (calls.empty()) loop.step(EventLoop::Clock::time_point::max());
  CHECK(calls == "due");
}

TEST_CASE("a call runs on the loop's thread while there is one, and throws in the caller") {
  EventLoop loop;
  const auto runs_here = [&] {
    std::thread::id id;
    loop.call([&] { id = std::this_thread::get_id(); });
    return id == std::this_thread::get_id();
  };
  CHECK(runs_here());
  loop.start();
  CHECK_FALSE(runs_here());
  CHECK_THROWS_WITH(loop.call([] { throw Error("cause"); }), "cause");
  loop.stop();
  CHECK(runs_here());
}

}  // namespace
}  // namespace devbox::sys
