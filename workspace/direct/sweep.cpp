#include "workspace/direct/sweep.hpp"

#include <dirent.h>

#include <algorithm>
#include <cstdio>

#include "config/trust/restrictions.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/shortage.hpp"
#include "workspace/direct/inventory.hpp"
#include "workspace/gate/quarantine.hpp"

namespace devbox::workspace::direct {
namespace {

using sys::Path;

class Sweep {
 public:
  Sweep(Gate& gate, const Ledger& ledger) : gate_(gate), ledger_(ledger) {}

  Summary run() {
    for (const auto& [path, before] : ledger_.files)
      attempt(path, [&] { take_back(path, before); });
    // What a new link or setting names is not the sandbox's for that.
    gate_.survey().follow_only([&](const Path& path) { return ledger_.files.contains(path); });
    const Inventory inventory = take_inventory(gate_);
    gate_.survey().follow_only(nullptr);
    for (const Item& item : inventory.items) {
      const bool guarded = item.type == DT_LNK || item.place.records
                               ? item.place.guards_links()
                               : item.place.guard != Guard::none;
      if (guarded && item.type != DT_DIR && item.type != DT_SOCK && item.place.writable &&
          !ledger_.files.contains(item.path)) {
        attempt(item.path, [&] { take_back(item.path, {}); });
      }
    }
    for (const Path& directory : inventory.too_deep) {
      if (gate_.plan().is_writable(directory))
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
    if (found.exists() && (!found.whole || (!found.is_file() && !found.is_link()))) {
      set_aside(path, "cannot be checked");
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
  // It may be that of a run with other grants.
  std::erase_if(plan.grants, [&](const Grant& grant) {
    return grant.writable != (std::ranges::count(ledger.trees, grant.path) > 0);
  });
  for (const Path& tree : ledger.trees) {
    if (std::ranges::count(plan.grants, tree, &Grant::path) == 0)
      plan.grants.push_back({tree, true});
  }
  Gate gate(plan, services, ledger.started);
  return Sweep(gate, ledger).run();
}

}  // namespace devbox::workspace::direct
