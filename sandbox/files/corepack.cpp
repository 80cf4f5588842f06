#include "sandbox/files/corepack.hpp"

#include "config/json.hpp"
#include "config/limits.hpp"
#include "sandbox/files/channels.hpp"
#include "sandbox/files/dotfiles.hpp"
#include "sys/error.hpp"
#include "sys/shortage.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

/// Where Corepack keeps `NAME@VERSION+HASH`. Empty for anything else: a project chooses it.
Path installation_of(std::string release) {
  release.erase(std::min(release.find('+'), release.size()));
  const std::size_t at = release.find('@');
  if (at == release.npos || at == 0 || release.find("..") != release.npos ||
      release.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-@") != release.npos)
    return {};
  return Path("v1") / release.substr(0, at) / release.substr(at + 1);
}

config::Json parsed(std::string text) try {
  return config::Document("", std::move(text)).root();
} catch (const sys::Error&) {
  return {};
}

std::string pinned_release(const config::Locations& locations) try {
  for (Path at = locations.directory; sys::is_within(at, locations.project);
       at = at.parent_path()) {
    const config::Json manifest =
        parsed(sys::read_file(at / "package.json", config::limits::config_bytes, sys::Links::refuse)
                   .value_or(""));
    if (const config::Json* pin = manifest.find("packageManager")) return pin->text;
  }
  return {};
} catch (const sys::Shortage&) {
  throw;
} catch (const sys::Error&) {
  return {};
}

}  // namespace

void add_corepack(Layout& layout, const Environment& host) {
  const std::string cache = variable(host, "XDG_CACHE_HOME");
  Path root = variable(host, "COREPACK_HOME");
  if (!root.is_absolute())
    root = (cache.starts_with('/') ? Path(cache) : layout.locations().home / ".cache") /
           "node/corepack";
  if (!sys::is_present(root)) return;

  const std::string defaults = read_dotfile(layout, root / "lastKnownGood.json");
  std::vector<Path> wanted;
  if (const std::string pin = pinned_release(layout.locations()); !pin.empty()) {
    wanted.push_back(installation_of(pin));
    // What the sandbox downloads by itself belongs in the cache that lasts.
    if (wanted[0].empty() || !sys::is_present(root / wanted[0])) return;
  } else {
    for (const config::Json& each : parsed(defaults).items)
      wanted.push_back(installation_of(each.name + '@' + each.text));
  }
  const Path inside = "/run/devbox/corepack";
  bool any = false;
  for (const Path& path : wanted)
    any |= !path.empty() && layout.show_at(root / path, inside / path);
  if (!any) return;
  if (!defaults.empty())
    layout.add({Mount::Kind::file, inside / "lastKnownGood.json", {}, defaults, 0600});
  layout.plan().environment.emplace("COREPACK_HOME", inside);
}

}  // namespace devbox::sandbox
