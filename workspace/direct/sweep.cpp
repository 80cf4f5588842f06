#include "workspace/direct/sweep.hpp"

#include <dirent.h>

#include <algorithm>
#include <cstdio>

#include "config/trust/restrictions.hpp"
#include "sys/error.hpp"
#include "sys/fields.hpp"
#include "sys/resolved_path.hpp"
#include "sys/shortage.hpp"
#include "workspace/direct/inventory.hpp"
#include "workspace/gate/quarantine.hpp"
#include "workspace/git/vetting.hpp"

namespace devbox::workspace::direct {
namespace {

using sys::Path;

class Sweep {
 public:
  Sweep(Gate& gate, const Ledger& ledger) : gate_(gate), ledger_(ledger) {}

  Summary run() {
    return_masked_files();
    for (const auto& [path, before] : ledger_.files)
      attempt(path, [&] { take_back(path, before); });
    // What a new link or setting names is not the sandbox's for that.
    gate_.survey().follow_only([&](const Path& path) { return ledger_.files.contains(path); });
    const Inventory inventory = take_inventory(gate_);
    gate_.survey().follow_only(nullptr);
    note_objects(inventory);
    for (const Item& item : inventory.items) {
      const bool guarded =
          item.type == DT_LNK || item.place.records || item.place.guard != Guard::none;
      if (guarded && item.type != DT_DIR && item.type != DT_SOCK && item.place.writable &&
          !ledger_.files.contains(item.path) && !predates_partial_ledger(item.path)) {
        attempt(item.path, [&] { take_back(item.path, {}); });
      }
    }
    for (const Path& directory : inventory.too_deep) {
      if (!gate_.plan().is_writable(directory) || predates_partial_ledger(directory) ||
          ledger_.masked.contains(Snapshot::glance(directory).identity)) {
        continue;
      }
      attempt(directory, [&] { set_aside(directory, "lies too deep to be checked"); });
    }
    for (const Path& path : taken_) {
      attempt(path, [&] {
        gate_.change(path, gate_.place_of(path), gate_.held().find(path)->snapshot());
      });
    }
    Summary summary = gate_.finish();
    summary.failures.merge(failures_);
    return summary;
  }

 private:
  void attempt(const Path& path, const std::function<void()>& step) try {
    step();
  } catch (const sys::Shortage&) {
    throw;
  } catch (const sys::Error& error) {
    failures_[path] = std::string("needs your own look: ") + error.what();
  }

  void set_aside(const Path& path, const std::string& why) {
    const Path place = Quarantine(gate_.plan().state).place_for(path);
    const Path beside = path.parent_path() / ("devbox-" + config::new_run_id() + ".quarantined");
    const bool moved = ::rename(path.c_str(), place.c_str()) == 0;
    if (!moved) sys::checked(::rename(path.c_str(), beside.c_str()), "cannot move it");
    failures_[path] = why + "; to restore it: " + restoring_command(moved ? place : beside, path);
  }

  /// Nothing tells the sandbox's new objects from those that the host has made meanwhile.
  void note_objects(const Inventory& inventory) {
    if (!ledger_.objects) return;
    const auto present = object_keys(inventory.object_files, [&](const Path& path) {
      if (Snapshot::glance(path).changed >= ledger_.started)
        attempt(path, [&] { set_aside(path, "cannot be checked"); });
    });
    std::vector<git::ObjectKey> gained;
    std::ranges::set_difference(present, git::keys_of_bytes(*ledger_.objects),
                                std::back_inserter(gained));
    gate_.history().added().add(gained);
  }

  bool predates_partial_ledger(const Path& path) const {
    return ledger_.partial && Snapshot::glance(path).changed < ledger_.started;
  }

  /// A mask moves along when a directory above it is renamed, but the next run's would not.
  void return_masked_files() {
    std::set<ino_t> moved;
    for (const auto& [identity, origin] : ledger_.masked) {
      if (Snapshot::glance(origin).identity != identity)
        moved.insert(sys::FieldReader::parse(identity));
    }
    for (const Path& path : find_inodes(gate_.plan(), moved)) {
      const auto masked = ledger_.masked.find(Snapshot::glance(path).identity);
      if (masked == ledger_.masked.end()) continue;
      const Path& origin = masked->second;
      const Place before = gate_.rules().classify(origin);
      const Place after = gate_.rules().classify(path);
      if (before.secret != Secret::none && after.secret == before.secret &&
          after.hidden == before.hidden && after.guard == Guard::none) {
        continue;
      }
      attempt(path, [&] {
        // One without a secret's name is git's config, which the moved repository needs too.
        Snapshot left = before.secret == Secret::none ? Snapshot::of(path) : Snapshot();
        left.content = git::shown_config(left.content);
        move_back(path, origin);
        if (left.is_file()) replace(path, {}, left);
      });
    }
  }

  void move_back(const Path& path, const Path& origin) {
    const std::string name = short_name(origin, gate_.plan().locations);
    // By way of a name that the steps below cannot move.
    const Path root = gate_.plan().grant_of(origin)->path;
    const Path parked = root / (".devbox-" + config::new_run_id() + ".tmp");
    sys::checked(::rename(path.c_str(), parked.c_str()), "cannot move it back to " + name);
    Path at = root;
    for (const Path& part : origin.lexically_relative(root)) {
      const Snapshot found = Snapshot::glance(at /= part);
      if (found.exists() && (at == origin || !found.is_directory()))
        set_aside(at, "was in the way of the masked " + name);
      if (at != origin) ::mkdir(at.c_str(), ACCESSPERMS);
    }
    sys::checked(::rename(parked.c_str(), origin.c_str()), "it is now " + parked.native());
    failures_.try_emplace(path, "is masked, so it is back at " + name);
  }

  /// A repository that is gone as a whole leaves nothing to guard.
  bool is_in_removed_repository(const Path& path) const {
    for (Path at = path.parent_path(); !sys::is_present(at); at = at.parent_path()) {
      if (ledger_.files.contains(at / "config") && !gate_.vetting().is_projects_git(at))
        return true;
    }
    return false;
  }

  void take_back(const Path& path, const Snapshot& before) {
    if (!gate_.plan().is_writable(path)) return;
    // A link in the place of a directory above it has to go first.
    const auto way = sys::ResolvedPath::of(path.parent_path());
    if (before.exists() && !way.links.empty()) take_back(way.links.front().path, {});
    Snapshot found = Snapshot::of(path);
    if (found.reads_as(before) || (!found.exists() && is_in_removed_repository(path))) return;
    // `devbox allow` and `deny` write it during a run, and its grants need trust in any case.
    if (path.filename() == config::project_file_name && found.is_file() && found.whole &&
        !config::loses_restrictions(before.content, found.content)) {
      return;
    }
    // The sandbox reads what is held.
    const auto masked = ledger_.masked.find(found.identity);
    const bool secret = masked != ledger_.masked.end() && masked->second != path;
    if (found.exists() && (secret || !found.whole || (!found.is_file() && !found.is_link()))) {
      set_aside(path, secret ? "is masked, and the host would run it" : "cannot be checked");
      found = {};
    }
    if (!before.whole) throw sys::Error("it was changed, and is too large to be put back");
    // It is kept before it goes.
    gate_.put(path, found, {});
    gate_.save(path);
    if (!replace(path, found, before)) throw sys::Error("it has just changed again");
    taken_.insert(path);
  }

  Gate& gate_;
  const Ledger& ledger_;
  std::set<Path> taken_;
  std::map<Path, std::string> failures_;
};

}  // namespace

Summary sweep(Plan plan, const Services& services, const Ledger& ledger) {
  plan.grants = ledger.grants;
  plan.direct = true;
  if (!ledger.profile.empty()) plan.profile = ledger.profile;
  Gate gate(plan, services, ledger.started);
  return Sweep(gate, ledger).run();
}

}  // namespace devbox::workspace::direct
