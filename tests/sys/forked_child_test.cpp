#include "sys/forked_child.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "sys/error.hpp"

namespace devbox::sys {

TEST_CASE("a forked child has its name, and only the descriptors that it keeps") {
  Pipe kept = make_pipe();
  const Pipe other = make_pipe();
  ForkedChild child({"devbox-test", "the test", {kept.write.get(), -1}}, [&] {
    std::array<char, 16> name{};
    ::prctl(PR_GET_NAME, name.data());
    std::string report = name.data();
    for (const int fd : {0, 1, 2, kept.read.get(), other.read.get(), other.write.get()})
      report += ::fcntl(fd, F_GETFD) < 0 ? " closed" : " open";
    std::ignore = write_all(kept.write.get(), report);
  });
  kept.write.reset();
  CHECK(read_all(kept.read.get(), 100) == "devbox-test open open open closed closed closed");
  CHECK_NOTHROW(child.join());
}

TEST_CASE("joining a forked child throws what it threw, or how it died") {
  for (const int stream : {-1, STDERR_FILENO}) {
    try {
      ForkedChild({"devbox-test", "the test", {stream}}, [] {
        throw Error("cause", "remedy");
      }).join();
      FAIL("no error");
    } catch (const Error& error) {
      CHECK(error.what() + ("; " + error.remedy()) == "cause; remedy");
    }
  }
  ForkedChild killed({"devbox-test", "the test"}, [] {
    std::ignore = write_all(STDERR_FILENO, "one\ntwo\n");
    ::kill(::getpid(), SIGKILL);
  });
  CHECK_THROWS_WITH(killed.join(), "the test died (Killed): one; two");
}

TEST_CASE("a forked child dies with its parent") {
  Pipe alive = make_pipe();
  const ForkOptions options{"devbox-test", "the test", {alive.write.get()}};
  const ForkedChild parent(options, [&] {
    const ForkedChild child(options, [&] {
      if (write_all(alive.write.get(), "x")) ::pause();
    });
    ::pause();
  });
  alive.write.reset();
  char started = 0;
  REQUIRE(::read(alive.read.get(), &started, 1) == 1);
  parent.signal(SIGKILL);
  CHECK(read_all(alive.read.get(), 1) == "");
}

}  // namespace devbox::sys
