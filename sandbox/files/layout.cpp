#include "sandbox/files/layout.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>

#include "config/limits.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;
using Kind = Mount::Kind;

bool is_bind(Kind kind) {
  return kind == Kind::read_only || kind == Kind::writable || kind == Kind::device;
}

bool is_mount(Kind kind) {
  return kind != Kind::directory && kind != Kind::file && kind != Kind::link;
}

HomeEntry::Kind home_kind(const Mount& mount, const FilePlan& plan) {
  if (!plan.downloads.empty() && sys::is_within(mount.source, plan.downloads))
    return HomeEntry::Kind::directory;
  if (mount.kind == Kind::file) return HomeEntry::Kind::file;
  if (mount.kind == Kind::link) return HomeEntry::Kind::link;
  const bool is_file = mount.kind == Kind::cover ||
                       (is_bind(mount.kind) && !sys::is_within_any(mount.source, plan.records) &&
                        !std::filesystem::is_directory(mount.source));
  return is_file ? HomeEntry::Kind::mount_point : HomeEntry::Kind::directory;
}

/// The name that an unindented line of INI or YAML sets, or its heading.
std::string_view setting_of(std::string_view line) {
  line = sys::trim(line.substr(0, std::min(line.find('='), line.find(": "))));
  return line.ends_with(':') ? line.substr(0, line.size() - 1) : line;
}

/// `tail` without the settings that `head` has, and the lines that are indented below them.
std::string without_repeats(std::string_view tail, std::string_view head) {
  std::set<std::string_view> names;
  for (const std::string_view line : sys::split(head, '\n')) names.insert(setting_of(line));
  std::string kept;
  bool repeated = false;
  for (const std::string_view line : sys::split(tail, '\n')) {
    if (line.find_first_of(" \t") != 0)
      repeated = !line.empty() && names.contains(setting_of(line));
    if (!repeated) kept.append(line).append("\n");
  }
  if (!repeated) kept.pop_back();
  return kept;
}

}  // namespace

Layout::Layout(const config::Locations& locations, std::vector<Store> stores, FilePlan& plan)
    : locations_(locations), stores_(std::move(stores)), plan_(plan) {
  add({Kind::writable, locations.real_home, plan.home});
  if (locations.home != locations.real_home) add_links(sys::ResolvedPath::of(locations.home));
}

void Layout::add(Mount mount) { mounts_.push_back(std::move(mount)); }

void Layout::add_sealed(const Path& target) {
  add({Kind::scratch, target});
  seals_.push_back(target);
}

void Layout::provide(const Path& path, std::string content) {
  Path target = path;
  mode_t mode = 0444;
  if (sys::is_within(path, locations_.home) || sys::is_within(path, locations_.real_home)) {
    if (!sys::is_within(path, locations_.real_home)) {
      target = locations_.real_home / path.lexically_relative(locations_.home);
    }
    mode = 0600;
  } else if (shows(path)) {
    const sys::ResolvedPath route = sys::ResolvedPath::of(path);
    if (route.has_link_in(plan_.writable)) return;
    add_links(route);
    target = route.end;
  }
  if (target.has_filename()) {
    add({Kind::file, target, {}, std::move(content), mode});
  } else {
    add({Kind::scratch, target.parent_path(), {}, {}, 0700});
  }
}

void Layout::provide_head(const Path& relative, const std::string& content, Repeats repeats) {
  std::string tail;
  try {
    tail = sys::read_file(plan_.home / relative, config::limits::config_bytes, sys::Links::refuse)
               .value_or("");
  } catch (const sys::Error&) {
    tail.clear();  // Something other than a file is there, and will make way.
  }
  const std::size_t end = tail.find(head_divider);
  if (end == std::string::npos && content.empty()) return;
  if (end != std::string::npos) tail.erase(0, end + head_divider.size());
  if (repeats == Repeats::dropped) tail = without_repeats(tail, content);
  provide(locations_.real_home / relative, content + std::string(head_divider) + tail);
}

std::optional<sys::ResolvedPath> Layout::resolve(const Path& path) const {
  if (!sys::is_present(path)) return std::nullopt;
  sys::ResolvedPath route = sys::ResolvedPath::of(path);
  if (route.mode == 0 || route.has_link_in(plan_.writable)) return std::nullopt;
  return route;
}

void Layout::add_links(const sys::ResolvedPath& route) {
  for (const auto& link : route.links) add({Kind::link, link.path, link.text});
}

std::optional<sys::ResolvedPath> Layout::showable(const Path& path) const {
  auto route = resolve(path);
  if (!route || in_store(route->end) || !(S_ISDIR(route->mode) || S_ISREG(route->mode))) return {};
  const bool too_broad = buries_private(route->end) ||
                         sys::is_within(locations_.project, route->end) ||
                         sys::is_within(route->end, "/proc") || sys::is_within(route->end, "/dev");
  return too_broad && !shows(route->end) ? std::nullopt : route;
}

bool Layout::show(const Path& path) {
  const auto route = showable(path);
  if (!route) return false;
  add_links(*route);
  if (!shows(route->end)) add({Kind::read_only, route->end, route->end});
  return true;
}

bool Layout::show_at(const Path& source, const Path& target) {
  const auto route = showable(source);
  if (!route) return false;
  if (shows(target)) return show(source);
  // What the sandbox can write is no source for a bind, and is visible anyway.
  const bool writable = sys::is_within_any(route->end, plan_.writable);
  add({writable ? Kind::link : Kind::read_only, target, route->end});
  return true;
}

const Mount* Layout::enclosing(const Path& path, const std::vector<Mount>& mounts) const {
  const Mount* best = nullptr;
  for (const Mount& mount : mounts) {
    if (!is_mount(mount.kind) || !sys::is_within(path, mount.target)) continue;
    if (best == nullptr || sys::is_within(mount.target, best->target)) best = &mount;
  }
  return best;
}

bool Layout::shows(const Path& path) const {
  const Mount* around = enclosing(path, mounts_);
  return around != nullptr && is_bind(around->kind) && around->source == around->target;
}

bool Layout::buries_private(const Path& path) const {
  return std::any_of(mounts_.begin(), mounts_.end(), [&](const Mount& mount) {
    const bool own =
        mount.source == plan_.home || mount.kind == Kind::scratch || mount.kind == Kind::directory;
    return own && sys::is_within(mount.target, path);
  });
}

bool Layout::is_private(const Path& path) const {
  const Mount* around = enclosing(path, mounts_);
  return around != nullptr && around->source == plan_.home &&
         std::ranges::none_of(mounts_, [&](const Mount& mount) {
           return sys::is_within(mount.target, path) ||
                  (mount.kind == Kind::link && sys::is_within(path, mount.target));
         });
}

bool Layout::in_store(const Path& path) const {
  return std::any_of(stores_.begin(), stores_.end(),
                     [&](const Store& store) { return sys::is_within(path, store.route.end); });
}

bool Layout::hides(const Path& path) const {
  const Mount* around = enclosing(path, mounts_);
  return in_store(path) && (around == nullptr || !in_store(around->source));
}

void Layout::hide_stores() {
  std::vector<Mount> binds;
  std::ranges::copy_if(mounts_, std::back_inserter(binds), is_bind, &Mount::kind);
  for (const Store& store : stores_) {
    const Path& path = store.route.end;
    if (store.route.mode == 0) continue;
    for (const Mount& bind : binds) {
      if (path == bind.source || !sys::is_within(path, bind.source)) continue;
      const Path target = bind.target / path.lexically_relative(bind.source);
      if (enclosing(target, mounts_)->target != bind.target) continue;
      if (S_ISDIR(store.route.mode)) {
        add_sealed(target);
      } else {
        add({Kind::cover, target, {}, {}, 0444});
      }
    }
  }
}

void Layout::place(Mount mount) {
  const Mount* around = enclosing(mount.target, plan_.mounts);
  if (around != nullptr && around->source == plan_.home) {
    plan_.home_entries.push_back(
        {home_kind(mount, plan_), mount.target.lexically_relative(around->target),
         mount.kind == Kind::link ? mount.source.native() : mount.content});
    if (!is_mount(mount.kind)) return;
  } else if (around != nullptr && is_bind(around->kind)) {
    // Nothing can be created in a host directory, only covered.
    const Path there = around->source / mount.target.lexically_relative(around->target);
    if (mount.kind == Kind::file) mount.kind = Kind::cover;
    if (!is_mount(mount.kind) || (mount.kind == around->kind && mount.source == there)) return;
    if (const sys::ResolvedPath route = sys::ResolvedPath::of(there);
        route.mode == 0 || route.end != there)
      return;
  }
  plan_.mounts.push_back(std::move(mount));
}

void Layout::finish() {
  hide_stores();
  // A parent sorts before all that lies below it, so no mount buries a deeper one.
  std::map<Path, Mount> by_target;
  for (Mount& mount : mounts_) by_target[mount.target] = std::move(mount);
  for (auto& [target, mount] : by_target) place(std::move(mount));
  for (const Path& target : seals_) {
    const Mount* mount = enclosing(target, plan_.mounts);
    if (mount != nullptr && mount->kind == Kind::scratch && mount->target == target) {
      plan_.mounts.push_back({Kind::seal, target});
    }
  }
  plan_.mounts.push_back({Kind::seal, "/"});
}

}  // namespace devbox::sandbox
