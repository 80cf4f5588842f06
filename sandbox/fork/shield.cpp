#include "sandbox/fork/shield.hpp"

#include <sys/xattr.h>

#include "sandbox/files/claude.hpp"
#include "sandbox/git/vetting.hpp"
#include "sandbox/guard/masks.hpp"
#include "sandbox/guard/survey.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/tree.hpp"

namespace devbox::sandbox::fork {
namespace {

using sys::Path;

/// The overlay shows the mode of a directory's topmost layer.
void mirror_directory(const Layer& layer, const Path& relative) {
  if (!relative.empty()) mirror_directory(layer, relative.parent_path());
  const Path place = layer.shield() / relative;
  const mode_t mode = Snapshot::glance(layer.host / relative).mode & ALLPERMS;
  if (::mkdir(place.c_str(), 0700) == 0 ? ::chmod(place.c_str(), mode) < 0 : errno != EEXIST) {
    sys::throw_errno("cannot create " + place.native());
  }
}

void put(const std::vector<Layer>& layers, const Path& path, const std::string& content) {
  for (const Layer& layer : layers) {
    if (!layer.is_project() || !sys::is_within(path, layer.host)) continue;
    const Path relative = path.lexically_relative(layer.host);
    const Path place = layer.shield() / relative;
    const mode_t mode = Snapshot::glance(path).mode;
    mirror_directory(layer, S_ISDIR(mode) ? relative : relative.parent_path());
    if (!S_ISDIR(mode)) write_own_file(place, content);
    sys::checked(S_ISDIR(mode) ? ::setxattr(place.c_str(), "user.overlay.opaque", "y", 1, 0)
                               : ::chmod(place.c_str(), mode & ACCESSPERMS),
                 "cannot mask " + path.native());
  }
}

void shield_git_config(const std::vector<Layer>& layers, const Path& path) {
  const Snapshot file = Snapshot::of(path);
  const auto shown = file.is_file() ? shown_config(file.content) : std::nullopt;
  if (shown && shown != git::parse_config(file.content))
    put(layers, path, git::write_config(*shown));
}

void shield_claude_settings(const std::vector<Layer>& layers, Site& site) {
  const Path path = site.plan.locations.project / ".claude/settings.local.json";
  const Snapshot file = Snapshot::of(path);
  if (!file.is_file() || site.is_tracked(path)) return;
  std::string content;
  try {
    content = claude_settings_without_secrets(file.content);
  } catch (const sys::Error&) {
    content = "{}\n";
  }
  put(layers, path, content);
}

}  // namespace

Stock::Stock(Site& site) {
  Masks masks(site);
  Tree tree([&](const Tree::Entry& entry) {
    return !landmark_name(entry.name).empty() || masks.is_notable(entry);
  });
  const std::set<Path> found = tree.scan(site.plan.forked).notable;
  for (const Path& path : found) note(path);
  masks.choose(found);
  secrets = masks.secrets();
  for (const Path& path : masks.paths()) {
    if (S_ISDIR(Snapshot::glance(path).mode)) secrets.push_back(path);
  }
}

void Stock::note(const Path& path) {
  const std::string name = path.filename();
  if (!landmark_name(name).empty()) landmarks.insert(path.parent_path() / landmark_name(name));
}

std::optional<git::Config> shown_config(std::string_view content) {
  auto config = git::parse_config(content);
  return config ? std::optional(git::as_shown(*config)) : std::nullopt;
}

void raise_shields(const FilePlan& plan, const std::vector<Layer>& layers) {
  for (const Layer& layer : layers) sys::remove_tree(layer.shield());
  Site site(plan);
  const Stock stock(site);
  for (const Path& landmark : stock.landmarks) {
    if (landmark.filename() == "HEAD" && !sys::is_within_any(landmark, stock.secrets)) {
      shield_git_config(layers, landmark.parent_path() / "config");
    }
  }
  shield_claude_settings(layers, site);
  for (const Path& path : stock.secrets) put(layers, path, "");
}

}  // namespace devbox::sandbox::fork
