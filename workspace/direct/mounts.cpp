#include "workspace/direct/mounts.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/unix_socket.hpp"

namespace devbox::workspace::direct {
namespace {

using sys::Descriptor;
using sys::Path;

/// A read-only mount at `path`: of `content`, of an empty directory, or of what is there.
struct Cover {
  Path path;
  mode_t mode = 0;  ///< Zero for what is there.
  std::shared_ptr<const std::string> content;
};

/// A dead one is left for its server to remove. A datagram socket tells them apart without a stream
/// server noticing.
bool is_live_socket(const Path& path) {
  return sys::unix_socket_at(path, SOCK_DGRAM, ::connect) || errno != ECONNREFUSED;
}

/// The others are left to the sweep: git rewrites its own, builds remove what they have fetched,
/// and husky writes its hooks in "_" anew at each install.
bool stays_read_only(Gate& gate, const Item& item) {
  const Path& project = gate.plan().locations.project;
  if (item.type != DT_REG || !item.place.writable || item.place.dependency) return false;
  if (item.place.guard == Guard::git_pointer) return item.path == project / ".git";
  const bool in_own_git = gate.vetting().is_projects_git(item.path.parent_path().parent_path());
  return (item.place.guard == Guard::program || item.place.guard == Guard::policy) &&
         item.path.parent_path().filename() != "_" && (!item.place.in_git || in_own_git);
}

std::optional<Cover> cover_for(Gate& gate, const Item& item, Summary& summary) {
  if (item.type == DT_SOCK) {
    const bool granted = gate.plan().grant_of(item.path)->path == item.path;
    return !granted && is_live_socket(item.path) ? std::optional(Cover{item.path, S_IFREG})
                                                 : std::nullopt;
  }
  if (item.type == DT_DIR) {
    if (item.place.hidden && !item.place.store && gate.plan().reveal.empty() &&
        !gate.history().tracks_below(item.path)) {
      return Cover{item.path, S_IFDIR | 0755};
    }
    return item.place.writable || gate.plan().grant_of(item.path)->path == item.path
               ? std::nullopt
               : std::optional(Cover{item.path});
  }
  const Version version = gate.present(item.path, item.place);
  if (item.type == DT_REG && !version.exists()) return Cover{item.path, S_IFREG | 0444};
  if (version.source == Version::Source::stand_in) summary.stand_ins[item.path] = version.keys;
  if (version.source == Version::Source::stand_in || version.source == Version::Source::changed)
    return Cover{item.path, version.mode, version.text};
  return stays_read_only(gate, item) ? std::optional(Cover{item.path}) : std::nullopt;
}

void mount_cover(const Cover& cover, const Path& own_file) {
  const std::string action = "cannot guard " + cover.path.native();
  const Descriptor target = sys::open_at(AT_FDCWD, cover.path, O_PATH, sys::Links::refuse);
  if (!target && errno == ENOENT) return;
  if (S_ISDIR(cover.mode)) sys::make_private_directories(own_file);
  if (S_ISREG(cover.mode)) {
    const Descriptor file =
        sys::open_at(AT_FDCWD, own_file, O_WRONLY | O_CREAT, sys::Links::refuse, 0600);
    if (!file || (cover.content && !sys::write_all(file.get(), *cover.content)) ||
        ::fchmod(file.get(), cover.mode & ACCESSPERMS) < 0) {
      sys::throw_errno(action);
    }
  }
  const Descriptor copy(::open_tree(
      cover.mode == 0 ? target.get() : AT_FDCWD, cover.mode == 0 ? "" : own_file.c_str(),
      OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH));
  mount_attr attributes{.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};
  if (!copy ||
      ::mount_setattr(copy.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes,
                      sizeof attributes) < 0 ||
      ::move_mount(copy.get(), "", target.get(), "",
                   MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0) {
    sys::throw_errno(action);
  }
}

/// The lines that keep masked files out of the project's repository need files to be mounted on.
void add_pattern_files(Gate& gate, Inventory& inventory) {
  const auto repository = granted_repository(gate.plan(), gate.plan().locations.project);
  if (!repository) return;
  for (const char* name : {"info/exclude", "info/attributes"}) {
    const Path path = repository->common / name;
    const Place place = gate.place_of(path);
    if (place.writable && sys::ResolvedPath::of(path).links.empty() && !sys::is_present(path) &&
        gate.present(path, place).exists() && replace(path, {}, {.mode = S_IFREG | 0644})) {
      inventory.items.push_back({path, place, DT_REG});
    }
  }
}

/// What another sandbox may have planted is not the user's: that run's ledger says what is.
void inherit(Ledger& ledger, const Ledger& other) {
  std::erase_if(ledger.files, [&](const auto& file) { return other.is_writable(file.first); });
  for (const auto& file : other.files) {
    if (ledger.is_writable(file.first)) ledger.files.insert(file);
  }
}

void note(Ledger& ledger, const Item& item) {
  if (item.type == DT_DIR) {
    if (!item.place.writable && ledger.is_writable(item.path)) ledger.grants.push_back({item.path});
  } else if (item.place.writable && (item.place.guard != Guard::none || item.type == DT_LNK)) {
    ledger.files[item.path] = Snapshot::of(item.path);
  }
}

}  // namespace

Summary guard_grants(Gate& gate, std::chrono::nanoseconds launch, const Path& ledger_file,
                     int mount_namespace) {
  const Plan& plan = gate.plan();
  Ledger ledger{launch, plan.profile, plan.grants};
  // Before the files are read and after, since a run may end or begin meanwhile.
  const std::vector<Ledger> earlier = Ledger::of_other_runs(plan);
  Summary summary;
  std::vector<Cover> covers;
  const auto add_mask = [&](Cover cover) {
    if (plan.is_writable(cover.path))
      ledger.masked[Snapshot::glance(cover.path).identity] = cover.path;
    covers.push_back(std::move(cover));
  };
  const Path* emptied = nullptr;
  Inventory inventory = take_inventory(gate);
  add_pattern_files(gate, inventory);
  ledger.objects = git::bytes_of_keys(object_keys(inventory.object_files, [](const Path&) {}));
  std::map<Path, const Item*> in_order;
  for (const Item& item : inventory.items) in_order[item.path] = &item;
  for (const auto& [path, item] : in_order) {
    note(ledger, *item);
    if (emptied != nullptr && sys::is_within(path, *emptied)) continue;
    auto cover = cover_for(gate, *item, summary);
    if (!cover) continue;
    if (S_ISDIR(cover->mode)) emptied = &path;
    if (cover->mode != 0 && item->type != DT_SOCK &&
        (item->place.secret != Secret::none || item->place.guard == Guard::git_config)) {
      add_mask(*std::move(cover));
    } else {
      covers.push_back(*std::move(cover));
    }
  }
  for (const Path& directory : inventory.too_deep) add_mask({directory, S_IFDIR | 0755});
  if (covers.size() > config::limits::direct_mounts) {
    throw sys::Error(fmt::format("direct mode would mask or guard more than {} files",
                                 config::limits::direct_mounts),
                     "hide their directory as a whole, or run without --direct");
  }
  for (const Ledger& other : Ledger::of_other_runs(plan)) inherit(ledger, other);
  for (const Ledger& other : earlier) inherit(ledger, other);

  const Path scratch = plan.state / "view";
  sys::make_private_directories(scratch);
  if (::setns(mount_namespace, CLONE_NEWNS) < 0 ||
      ::mount("tmpfs", scratch.c_str(), "tmpfs", MS_NOSUID | MS_NODEV, "mode=700") < 0) {
    sys::throw_errno("cannot mount a file system for masks");
  }
  for (std::size_t i = 0; i < covers.size(); ++i)
    mount_cover(covers[i], scratch / std::to_string(i));
  if (std::ranges::any_of(plan.grants, &Grant::writable))
    write_own_file(ledger_file, ledger.encode());
  return summary;
}

}  // namespace devbox::workspace::direct
