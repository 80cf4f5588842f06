#include "proxy/io/loop.hpp"

#include <doctest/doctest.h>

using namespace devbox::proxy;

namespace {

Task<> fail(const char* cause) {
  throw std::runtime_error(cause);
  co_return;
}

}  // namespace

TEST_CASE("only what an essential task throws ends the loop") {
  Loop loop;
  loop.spawn(fail("a client"));
  loop.spawn_essential(fail("the listener"));
  CHECK_THROWS_WITH(loop.run(), "the listener");
}
