#include "workspace/git/index_entries.hpp"

#include <doctest/doctest.h>

#include <string>

namespace devbox::workspace::git {

TEST_CASE("an empty index is whole with either length of checksum") {
  const std::string header("DIRC\0\0\0\2\0\0\0\0", 12);
  for (const std::size_t bytes : {20, 32}) {
    CAPTURE(bytes);
    CHECK(is_refresh_of(header + std::string(bytes, 'a'), header + std::string(bytes, 'b')));
  }
  CHECK_FALSE(is_refresh_of(header + std::string(25, 'a'), header + std::string(25, 'b')));
}

}  // namespace devbox::workspace::git
