#include "sandbox/files/grants.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "sys/error.hpp"
#include "sys/text.hpp"
#include "workspace/git/config.hpp"
#include "workspace/git/repository.hpp"
#include "workspace/rules/rules.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;
using Kind = Mount::Kind;

std::string shown(const Layout& layout, const Path& path) {
  return config::display_path(path, layout.locations());
}

bool is_kernel_interface(const Path& path) {
  return sys::is_within(path, "/proc") || path == "/dev" || path == "/dev/pts";
}

/// Why the sandbox must not be able to write `path`, or nothing.
std::string objection(const Layout& layout, const Path& path) {
  if (sys::is_within(layout.locations().real_home, path)) return "holds your whole home directory";
  if (is_kernel_interface(path) || sys::is_within(path, "/sys") || path == "/run") {
    return "belongs to the system";
  }
  for (const Store& store : layout.stores()) {
    const Path& end = store.route.end;
    if (sys::is_within(end, path) || sys::is_within(path, end) ||
        store.route.has_link_in({&path, 1})) {
      return fmt::format("overlaps {}, which holds {}", shown(layout, end),
                         store.own ? "devbox's own files" : "credentials");
    }
  }
  return {};
}

/// Binds a path of the user's, and puts it behind the gate if it is a directory or lies in one.
void bind_guarded(Layout& layout, Kind kind, const Path& path) {
  layout.add({kind, path, path});
  FilePlan& plan = layout.plan();
  const mode_t mode = sys::ResolvedPath::of(path).mode;
  if (kind == Kind::device) return;
  if (!S_ISDIR(mode) && !S_ISREG(mode)) {
    plan.special_files.push_back({kind, path, path});
  } else if (S_ISDIR(mode) || plan.workspace.grant_of(path) != nullptr) {
    plan.workspace.grants.push_back({path, kind == Kind::writable});
  }
}

/// The settings hold resolved paths, so a link on the way is newer than the user's decision.
void check_grant(const Layout& layout, const Path& path) {
  const sys::ResolvedPath route = sys::ResolvedPath::of(path);
  if (!route.links.empty()) {
    throw sys::Error(fmt::format("cannot grant {}: {} is now a symbolic link", shown(layout, path),
                                 shown(layout, route.links.front().path)),
                     "remove the link, or grant the path that it points to");
  }
  if (route.mode == 0) {
    throw sys::Error(fmt::format("cannot grant {}: it does not exist", shown(layout, path)),
                     "create it, or take it out of the flags or the \"fs\" settings");
  }
}

void grant_writable(Layout& layout, const Path& path) {
  check_grant(layout, path);
  if (const std::string reason = objection(layout, path); !reason.empty()) {
    throw sys::Error(fmt::format("cannot make {} writable: it {}", shown(layout, path), reason),
                     "grant a narrower path, or use --ro");
  }
  const bool device = sys::is_within(path, "/dev") && !sys::is_within(path, "/dev/shm");
  bind_guarded(layout, device ? Kind::device : Kind::writable, path);
  layout.plan().writable.push_back(path);
}

/// What programs must be able to write in the home, even when the host's home is shown.
bool stays_private(const Path& path, const Path& home) {
  static constexpr std::array<std::string_view, 8> names = {
      ".cache", ".npm", ".gitconfig", ".claude", ".codex", ".gemini", ".pi", ".local/state"};
  return std::any_of(names.begin(), names.end(), [&](auto name) { return path == home / name; });
}

/// A directory that contains the home or /tmp is shown entry by entry, around them.
void show_broadly(Layout& layout, const Path& directory) {
  const Path& home = layout.locations().real_home;
  for (const Path& child : sys::children_of(directory)) {
    if (child == "/proc" || child == "/dev" || child == "/run" || layout.in_store(child) ||
        workspace::is_secret_name(child.filename().native()) || stays_private(child, home) ||
        (layout.shows(child) && !sys::is_within(home, child))) {
      continue;
    }
    const sys::ResolvedPath route = sys::ResolvedPath::of(child);
    if (!route.links.empty()) {
      layout.add({Kind::link, child, route.links.front().text});
    } else if (sys::is_within(home, child) || child == home / ".local") {
      show_broadly(layout, child);
    } else if (S_ISDIR(route.mode) && sys::is_within(child, home)) {
      bind_guarded(layout, Kind::read_only, child);
    } else if (child != "/tmp" && (S_ISDIR(route.mode) || S_ISREG(route.mode))) {
      layout.add({Kind::read_only, child, child});
    }
  }
}

void grant_readable(Layout& layout, const Path& path) {
  check_grant(layout, path);
  const bool own = std::any_of(layout.stores().begin(), layout.stores().end(), [&](auto& store) {
    return store.own && sys::is_within(path, store.route.end);
  });
  if (own || is_kernel_interface(path)) {
    throw sys::Error(fmt::format("cannot grant {}: it {}", shown(layout, path),
                                 own ? "holds devbox's own files" : "belongs to the system"),
                     "grant another path");
  }
  if (layout.in_store(path)) {
    layout.plan().notices.push_back(
        fmt::format("the sandbox can read {}, which may hold credentials", shown(layout, path)));
  }
  if (layout.buries_private(path)) {
    show_broadly(layout, path);
  } else if (!layout.in_store(path) &&
             (!layout.shows(path) || layout.plan().workspace.grant_of(path) != nullptr)) {
    bind_guarded(layout, Kind::read_only, path);
  } else {
    layout.add({Kind::read_only, path, path});
  }
}

void add_git_directory(Layout& layout, const std::optional<workspace::git::Repository>& repository,
                       Kind kind) {
  if (!repository || layout.shows(repository->common)) return;
  if (!repository->owns_work_tree || !objection(layout, repository->common).empty()) {
    layout.plan().notices.push_back(fmt::format(
        "git will not work: .git points to {}, which does not name this work tree as its own "
        "(if it should, grant it with --rw)",
        shown(layout, repository->common)));
    return;
  }
  bind_guarded(layout, kind, repository->common);
  layout.plan().writable.push_back(repository->common);
}

/// As after `git clone --shared` or `--reference`. A sandbox can write the list, so it grants
/// nothing.
void tell_of_borrowed_objects(Layout& layout, const workspace::git::Repository& repository) {
  const Path objects = repository.common / "objects";
  const std::string list = workspace::git::read_plain(objects / "info/alternates").value_or("");
  for (const std::string_view line : sys::split(list, '\n')) {
    const Path lender = (objects / line).lexically_normal();
    if (line.empty() || line.starts_with('#') || layout.shows(lender)) continue;
    layout.plan().notices.push_back(
        fmt::format("git will not work: the repository borrows objects from {} (if it should, "
                    "grant that with --ro)",
                    shown(layout, lender)));
    return;
  }
}

/// What git inside needs of the repository's settings, or must do without.
void follow_git_settings(Layout& layout, const workspace::git::Repository& repository) {
  const auto settings = workspace::git::parse_config(
      workspace::git::read_plain(repository.common / "config").value_or(""));
  const auto rules =
      workspace::git::last_value(settings.value_or(workspace::git::Config()), "core.excludesfile");
  if (rules) {
    const Path file = config::expand_path(*rules, layout.locations().home, repository.work_tree);
    if (S_ISREG(sys::ResolvedPath::of(file).mode)) layout.show(file);
  }
  const Path keys = repository.common / "git-crypt/keys";
  if (!sys::is_present(keys) || !workspace::Rules(layout.plan().workspace).classify(keys).hidden)
    return;
  layout.plan().notices.push_back(fmt::format(
      "git-crypt's key is masked, so git fails on the files that it encrypts; to let the sandbox "
      "have it: --reveal {}",
      sys::shell_word(keys.native())));
}

void list_granted_stores(Layout& layout) {
  workspace::Plan& plan = layout.plan().workspace;
  plan.stores.clear();
  for (const Store& store : layout.stores()) {
    if (plan.grant_of(store.route.end) != nullptr) plan.stores.push_back(store.route.end);
  }
}

}  // namespace

void add_grants(Layout& layout, const config::FsSettings& settings) {
  const Path& project = layout.locations().project;
  if (const std::string reason = objection(layout, project); !reason.empty()) {
    throw sys::Error(fmt::format("{} cannot be the project: it {}", project.native(), reason),
                     "change to the directory of one project, and run devbox there");
  }
  const Kind kind = settings.project_writable ? Kind::writable : Kind::read_only;
  bind_guarded(layout, kind, project);
  // Another run may have it writable.
  layout.plan().writable.push_back(project);
  for (const Path& path : settings.write) grant_writable(layout, path);
  const auto repository = workspace::git::find_repository(project);
  add_git_directory(layout, repository, kind);
  for (const Path& path : settings.read) {
    const bool also_writable =
        std::find(settings.write.begin(), settings.write.end(), path) != settings.write.end();
    if (!also_writable) grant_readable(layout, path);
  }
  list_granted_stores(layout);
  if (!repository || !layout.shows(repository->common)) return;
  tell_of_borrowed_objects(layout, *repository);
  follow_git_settings(layout, *repository);
}

bool holds_private_files(const Layout& layout, const Path& path) {
  const auto is_below = [&](const Store& store) { return sys::is_within(store.route.end, path); };
  return layout.buries_private(path) || sys::is_within(layout.locations().project, path) ||
         is_kernel_interface(path) || stays_private(path, layout.locations().real_home) ||
         std::ranges::any_of(layout.stores(), is_below);
}

bool grant_named_directory(Layout& layout, const Path& path) {
  if (holds_private_files(layout, path)) return false;
  bind_guarded(layout, Kind::read_only, path);
  list_granted_stores(layout);
  return true;
}

void seal_surroundings(Layout& layout) {
  const Path& home = layout.locations().real_home;
  const Path parent = layout.locations().project.parent_path();
  for (const Path& area : {home, Path("/tmp"), Path("/var/tmp"), Path("/run")}) {
    if (!sys::is_within(parent, area)) continue;
    bool& open = layout.plan().open_surroundings;
    open = !layout.shows(parent);
    if (parent == area) return;
    const std::string top = *parent.lexically_relative(area).begin();
    Path fence = area / top;
    // Programs keep their own files in these, so only a deeper directory can be sealed.
    if (area == "/run" || (area == home && (top.starts_with('.') || top == "go"))) {
      if (parent == fence || parent.parent_path() == home / ".local") return;
      fence = parent;
    }
    open = false;
    if (!layout.shows(fence)) layout.add_sealed(fence);
    return;
  }
}

}  // namespace devbox::sandbox
