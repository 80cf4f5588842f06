#include "runtime/control/socket.hpp"

#include <doctest/doctest.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sys/error.hpp"
#include "sys/unix_socket.hpp"
#include "tests/scratch.hpp"

namespace devbox::runtime {
namespace {

struct Write {
  using Reply = std::string;
  sys::Descriptor file;
  std::string text;
};

struct Fail {
  using Reply = sys::ipc::Done;
};

struct Unknown {
  using Reply = sys::ipc::Done;
};

}  // namespace

TEST_CASE("a live run answers calls, however long the path of its socket") {
  const tests::Scratch scratch;
  const config::Locations locations{.project = "/a",
                                    .state = scratch.path() / std::string(200, 's')};
  sys::EventLoop loop;
  std::optional<ControlServer> server(std::in_place, loop, locations, "run");
  server->handlers()
      .on<Write>([](const Write& call) {
        return std::string(sys::write_all(call.file.get(), call.text) ? "written" : "");
      })
      .on<Fail>([](Fail) { throw sys::Error("cause", "remedy"); });
  loop.start();

  CHECK(live_runs({.project = "/b", .state = locations.state}).empty());
  CHECK(live_runs({.project = "/b", .state = locations.state}, Runs::of_user).size() == 1);
  const LiveRun run = live_runs(locations).at(0);
  CHECK(run.id == "run");
  // A caller that says nothing delays no other.
  const sys::Descriptor idle = sys::unix_socket_at(run.socket, SOCK_SEQPACKET, ::connect);
  REQUIRE(idle);
  sys::Pipe pipe = sys::make_pipe();
  CHECK(run.call(Write{std::move(pipe.write), "a b\n"}) == "written");
  CHECK(sys::read_all(pipe.read.get(), 100) == "a b\n");
  CHECK_THROWS_WITH(run.call(Fail{}), "cause");
  CHECK_THROWS_WITH(run.call(Unknown{}), "run run does not understand this version of devbox");
  pollfd still_open{idle.get(), POLLIN};
  CHECK(::poll(&still_open, 1, 0) == 0);
  loop.stop();
  server.reset();
  CHECK_FALSE(run.call(Fail{}));
}

TEST_CASE("a run that was killed is not listed, and its socket goes") {
  const tests::Scratch scratch;
  const config::Locations locations{.project = "/a", .state = scratch.path()};
  if (::fork() == 0) {
    sys::EventLoop loop;
    const ControlServer server(loop, locations, "run");
    ::_exit(0);
  }
  ::wait(nullptr);
  CHECK_FALSE(std::filesystem::is_empty(scratch.path() / "control"));
  CHECK(live_runs(locations).empty());
  CHECK(std::filesystem::is_empty(scratch.path() / "control"));
}

}  // namespace devbox::runtime
