#include "sys/tree.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "tests/scratch.hpp"

namespace devbox::sys {
namespace {

TEST_CASE("a hostile tree is measured and removed, and what it links to is not") {
  const tests::Scratch scratch;
  const Path kept = scratch.write("outside/kept", std::string(1 << 20, 'x'));
  const Path tree = scratch.write("tree/locked/file", "x").parent_path().parent_path();
  std::filesystem::create_directory_symlink(kept.parent_path(), tree / "link");
  ::mkfifo((tree / "fifo").c_str(), 0600);
  ::chmod((tree / "locked").c_str(), 0);
  CHECK(tree_bytes(tree) < 1 << 19);
  CHECK(tree_bytes(tree / "link/kept") == 0);

  Descriptor deep = open_at(AT_FDCWD, tree, O_PATH, Links::refuse);
  for (int level = 0; level < 1200; ++level) {
    REQUIRE(::mkdirat(deep.get(), "deeper", 0700) == 0);
    deep = open_at(deep.get(), "deeper", O_PATH, Links::refuse);
  }
  remove_tree(tree / "link/kept");
  remove_tree(tree);
  remove_tree(tree);
  CHECK_FALSE(std::filesystem::exists(tree));
  CHECK(std::filesystem::exists(kept));
}

}  // namespace
}  // namespace devbox::sys
