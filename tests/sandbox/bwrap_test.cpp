#include "sandbox/bwrap.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

namespace devbox::sandbox {
namespace {

TEST_CASE("the init is placed before its directory is sealed, and contents go by descriptor") {
  using enum Mount::Kind;
  const std::vector<Mount> mounts{
      {scratch, "/run"}, {cover, "/etc/x", {}, "hidden", 0444}, {seal, "/"}};
  const BwrapCall call = bwrap_call(mounts, 1000, 100);
  const std::string line = fmt::format("{}", fmt::join(call.arguments, " "));
  CHECK(
      line.ends_with("--tmpfs /run --perms 0444 --ro-bind-data 4 /etc/x --perms 0555 --file 5 "
                     "/run/devbox/init --remount-ro / --chdir / -- /run/devbox/init"));
  CHECK(call.contents.at(0) == "hidden");
}

}  // namespace
}  // namespace devbox::sandbox
