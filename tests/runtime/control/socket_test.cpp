#include "runtime/control/socket.hpp"

#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sys/error.hpp"
#include "tests/scratch.hpp"

namespace devbox::runtime {

TEST_CASE("a live run answers calls, however long the path of its socket") {
  const tests::Scratch scratch;
  const config::Locations locations{.project = "/a",
                                    .state = scratch.path() / std::string(200, 's')};
  ControlServer server(locations, "run");
  server.on("write", [](ControlRequest& request) {
    if (!sys::write_all(request.descriptors.at(0).get(), request.words.at(0))) return Words{};
    return Words{"", "written"};
  });
  server.on("fail", [](ControlRequest&) -> Words { throw sys::Error("cause", "remedy"); });
  server.start();

  CHECK(live_runs({.project = "/b", .state = locations.state}).empty());
  CHECK(live_runs({.project = "/b", .state = locations.state}, Runs::of_user).size() == 1);
  const LiveRun run = live_runs(locations).at(0);
  CHECK(run.id == "run");
  sys::Pipe pipe = sys::make_pipe();
  CHECK(run.call({"write", "a b\n"}, std::array{pipe.write.get()})->words == Words{"", "written"});
  pipe.write.reset();
  CHECK(sys::read_all(pipe.read.get(), 100) == "a b\n");
  CHECK_THROWS_WITH(run.call({"fail"}), "cause");
  CHECK_THROWS_AS(run.call({"unknown"}), sys::Error);
  server.stop();
  CHECK_FALSE(run.call({"info"}));
}

TEST_CASE("a run that was killed is not listed, and its socket goes") {
  const tests::Scratch scratch;
  const config::Locations locations{.project = "/a", .state = scratch.path()};
  if (::fork() == 0) {
    const ControlServer server(locations, "run");
    ::_exit(0);
  }
  ::wait(nullptr);
  CHECK_FALSE(std::filesystem::is_empty(scratch.path() / "control"));
  CHECK(live_runs(locations).empty());
  CHECK(std::filesystem::is_empty(scratch.path() / "control"));
}

}  // namespace devbox::runtime
