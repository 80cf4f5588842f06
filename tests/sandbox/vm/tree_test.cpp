#include "sandbox/vm/tree.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "sandbox/vm/commands.hpp"

namespace devbox::sandbox::vm {
namespace {

using Kind = Mount::Kind;
using Guest = GuestMount::Kind;

Tree sample() {
  const std::vector<Mount> mounts{{Kind::devices, "/dev"},
                                  {Kind::writable, "/home/u", "/state/home"},
                                  {Kind::read_only, "/home/u/.nvm", "/home/u/.nvm"},
                                  {Kind::scratch, "/home/u/.nvm/store"},
                                  {Kind::read_only, "/home/u/docs", "/view/1"},
                                  {Kind::processes, "/proc"},
                                  {Kind::read_only, "/proc/sys", "/proc/sys"},
                                  {Kind::scratch, "/run"},
                                  {.kind = Kind::scratch, .target = "/tmp", .mode = 01777},
                                  {Kind::link, "/tmp/here", "project"},
                                  {Kind::writable, "/tmp/project", "/view/0"},
                                  {Kind::read_only, "/usr", "/usr"},
                                  {Kind::seal, "/home/u/.nvm/store"},
                                  {Kind::seal, "/"}};
  return Tree::split(mounts, std::vector<sys::Path>{"/tmp/project", "/home/u/docs"});
}

TEST_CASE("the guest caches only what is read-only and no grant") {
  const std::vector<GuestMount> expected{
      {Guest::devices, "/dev"},        {Guest::live, "/home/u"},
      {Guest::cached, "/home/u/.nvm"}, {Guest::live_read_only, "/home/u/docs"},
      {Guest::processes, "/proc"},     {Guest::live, "/run"},
      {Guest::scratch, "/tmp"},        {Guest::link, "/tmp/here", "project"},
      {Guest::live, "/tmp/project"}};
  CHECK((sample().guest == expected));
}

TEST_CASE("the shared tree has no /proc or /dev, and no memory without a bound") {
  const Tree tree = sample();
  CHECK(tree.to_bound == std::vector<sys::Path>{"/guest/run"});
  for (const Mount& mount : tree.shared) {
    CAPTURE(mount.target);
    CHECK(sys::is_within(mount.target, shared_root));
    CHECK((mount.kind != Kind::processes && mount.kind != Kind::devices));
    CHECK(!sys::is_within(mount.source, "/proc"));
    if (mount.kind != Kind::scratch || mount.target == "/guest/run") continue;
    CHECK(std::ranges::any_of(tree.shared, [&](const Mount& seal) {
      return seal.kind == Kind::seal && seal.target == mount.target;
    }));
  }
}

TEST_CASE("with KVM only the accelerator and the kernel's options differ") {
  const auto with_kvm = qemu_command("qemu", {}, 0);
  const auto emulated = qemu_command("qemu", {.emulate = true}, 1000);
  CHECK(with_kvm.at(2) == "kvm");
  CHECK(std::equal(with_kvm.begin() + 5, with_kvm.end() - 1, emulated.begin() + 5,
                   emulated.end() - 1));
  CHECK(with_kvm.back().find("mitigations") == std::string::npos);
}

}  // namespace
}  // namespace devbox::sandbox::vm
