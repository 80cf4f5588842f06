#include "sys/file.hpp"

#include <doctest/doctest.h>
#include <sys/stat.h>

#include "tests/scratch.hpp"

using namespace devbox::sys;

TEST_CASE("read_file reads regular files and refuses traps") {
  const devbox::tests::Scratch scratch;
  const Path file = scratch.write("real/file", "text");
  std::filesystem::create_directory_symlink("real", scratch.path() / "link");
  REQUIRE(::mkfifo((scratch.path() / "fifo").c_str(), 0600) == 0);

  CHECK(read_file(file, 4, Links::refuse) == "text");
  CHECK(read_file(scratch.path() / "link/file", 4, Links::follow) == "text");
  CHECK_FALSE(read_file(scratch.path() / "absent", 4, Links::refuse));
  CHECK_THROWS_AS(read_file(file, 3, Links::refuse), Error);
  CHECK_THROWS_AS(read_file(scratch.path() / "link/file", 4, Links::refuse), Error);
  CHECK_THROWS_AS(read_file(scratch.path() / "fifo", 4, Links::refuse), Error);
}

TEST_CASE("replace_file replaces a link instead of writing through it") {
  const devbox::tests::Scratch scratch;
  const Path victim = scratch.write("victim", "old");
  std::filesystem::create_symlink(victim, scratch.path() / "link");

  replace_file(scratch.path() / "link", "new", 0600, Links::refuse);
  CHECK(read_file(victim, 9, Links::refuse) == "old");
  CHECK(read_file(scratch.path() / "link", 9, Links::refuse) == "new");
}

TEST_CASE("is_within compares whole components") {
  CHECK(is_within("/a/b", "/a"));
  CHECK(is_within("/a", "/a"));
  CHECK(is_within("/a", "/"));
  CHECK_FALSE(is_within("/ab", "/a"));
  CHECK_FALSE(is_within("/", "/a"));
}
