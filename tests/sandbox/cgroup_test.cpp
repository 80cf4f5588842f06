#include "sandbox/cgroup.hpp"

#include <doctest/doctest.h>

#include "tests/scratch.hpp"

namespace devbox::sandbox {
namespace {

TEST_CASE("limits go below the nearest cgroup that hands down their controllers") {
  const tests::Scratch root;
  for (const auto& [name, enabled] :
       {std::pair{"user", "cpu memory pids\n"}, {"user/app", "pids\n"}, {"user/app/scope", "\n"}}) {
    root.write(std::string(name) + "/cgroup.subtree_control", enabled);
    root.write(std::string(name) + "/cgroup.procs", "");
  }
  const sys::Path own = root.path() / "user/app/scope";
  CHECK(delegated_cgroup(root.path(), own, {"pids"}) == root.path() / "user/app");
  CHECK(delegated_cgroup(root.path(), own, {"memory", "pids"}) == root.path() / "user");
  CHECK_FALSE(delegated_cgroup(root.path(), own, {"io"}));
}

}  // namespace
}  // namespace devbox::sandbox
