#include "sys/process.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>

#include "tests/scratch.hpp"

namespace devbox::sys {
namespace {

using namespace std::chrono_literals;

Spawn shell(const std::string& script) { return {"/bin/sh", {"sh", "-c", script}}; }

Path write_program(const tests::Scratch& scratch, const std::string& name) {
  const Path path = scratch.write(name, "#!/bin/sh\n");
  permissions(path, std::filesystem::perms::owner_all);
  return path;
}

TEST_CASE("capture keeps the streams apart and reports the status as a shell would") {
  const auto result = capture(shell("echo out; echo err >&2; exit 3"), 60s, 100);
  CHECK(result.status == 3);
  CHECK(result.output == "out\n");
  CHECK(result.errors == "err\n");
  CHECK(capture(shell("kill -9 $$"), 60s, 100).status == 137);
}

TEST_CASE("capture bounds time and size") {
  CHECK_THROWS_AS(capture(shell("exec sleep 60"), 20ms, 100), Error);
  CHECK_THROWS_AS(capture(shell("exec yes"), 60s, 100), Error);
  CHECK_THROWS_AS(spawn({"/nonexistent", {"x"}}), Error);
}

TEST_CASE("a child has only the descriptors and variables that it is given") {
  const Descriptor inheritable(::fcntl(2, F_DUPFD, 40));
  const Descriptor given = memory_file("given");
  Spawn request = shell("cat <&3; test -e /proc/self/fd/40 && echo leak; echo \" $A$HOME\"");
  request.descriptors = {-1, -1, -1, given.get()};
  request.environment = {"A=a"};
  CHECK(capture(request, 60s, 100).output == "given a\n");
}

TEST_CASE("a host program is never reached through a place that a sandbox can write") {
  const tests::Scratch scratch;
  const std::vector writable{scratch.path() / "project"};
  const Path own = write_program(scratch, "bin/tool");
  const Path planted = write_program(scratch, "project/tool");
  CHECK(find_host_program(own.string(), writable) == own);
  CHECK_FALSE(find_host_program(planted.string(), writable));

  create_symlink(own, scratch.path() / "project/hop");
  create_symlink(Path("../project/hop"), scratch.path() / "bin/through");
  create_symlink(Path("tool"), scratch.path() / "bin/direct");
  CHECK_FALSE(find_host_program((scratch.path() / "bin/through").string(), writable));
  CHECK(find_host_program((scratch.path() / "bin/direct").string(), writable) == own);

  scratch.write("other/.git/HEAD", "");
  CHECK_FALSE(find_host_program(write_program(scratch, "other/bin/tool").string(), writable));
  CHECK_FALSE(find_host_program("./tool", writable));
  CHECK(find_host_program("sh", writable));
}

}  // namespace
}  // namespace devbox::sys
