#include "sandbox/bwrap.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sandbox/init/image.hpp"

namespace devbox::sandbox {
namespace {

void add(BwrapCall& call, std::initializer_list<std::string> words) {
  call.arguments.insert(call.arguments.end(), words);
}

std::string add_content(BwrapCall& call, std::string_view content) {
  call.contents.push_back(content);
  return std::to_string(first_content_descriptor + call.contents.size() - 1);
}

void add_mount(BwrapCall& call, const Mount& mount) {
  const std::string mode = fmt::format("{:04o}", mount.mode);
  const std::string& source = mount.source.native();
  const std::string& target = mount.target.native();
  switch (mount.kind) {
    using enum Mount::Kind;
    case read_only: return add(call, {"--ro-bind", source, target});
    case writable: return add(call, {"--bind", source, target});
    case device: return add(call, {"--dev-bind", source, target});
    case scratch: return add(call, {"--perms", mode, "--tmpfs", target});
    case directory: return add(call, {"--perms", mode, "--dir", target});
    case file:
      return add(call, {"--perms", mode, "--file", add_content(call, mount.content), target});
    case cover:
      return add(call,
                 {"--perms", mode, "--ro-bind-data", add_content(call, mount.content), target});
    case link: return add(call, {"--symlink", source, target});
    case processes: return add(call, {"--proc", target});
    case devices: return add(call, {"--dev", target});
    case seal: return add(call, {"--remount-ro", target});
  }
}

}  // namespace

BwrapCall bwrap_call(std::span<const Mount> mounts, uid_t user, gid_t group) {
  BwrapCall call;
  add(call, {"bwrap", "--unshare-user", "--uid", std::to_string(user), "--gid",
             std::to_string(group), "--cap-drop", "ALL", "--unshare-pid", "--as-pid-1",
             "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--new-session"});
  // The init goes in after the mounts that could hide it, and before its place turns read-only.
  const auto seal = std::ranges::find_if(mounts, [](const Mount& mount) {
    return mount.kind == Mount::Kind::seal && sys::is_within(init::path, mount.target);
  });
  for (const Mount& mount : std::span(mounts.begin(), seal)) add_mount(call, mount);
  // It starts before it is confined, so it must load nothing from a root that is an image.
  const bool has_own_root = std::ranges::any_of(mounts, [](const Mount& mount) {
    return mount.kind == Mount::Kind::read_only && mount.target == "/";
  });
  const std::string_view program = has_own_root ? init::static_image() : init::image();
  add(call, {"--perms", "0555", "--file", add_content(call, program), init::path});
  for (const Mount& mount : std::span(seal, mounts.end())) add_mount(call, mount);
  add(call, {"--chdir", "/", "--", init::path});
  return call;
}

}  // namespace devbox::sandbox
