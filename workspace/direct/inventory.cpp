#include "workspace/direct/inventory.hpp"

#include <algorithm>
#include <climits>
#include <system_error>

#include "sys/shortage.hpp"
#include "workspace/gate/listing.hpp"

namespace devbox::workspace::direct {
namespace {

using sys::Path;

bool is_too_deep(const Path& directory) {
  return directory.native().size() > PATH_MAX - 3 * NAME_MAX;
}

void find_below(const Path& directory, const std::set<ino_t>& inodes, std::vector<Path>& found) {
  if (is_too_deep(directory)) return;
  std::vector<Path> below;
  for_each_entry(force_listing(directory).get(), [&](const DirectoryEntry& entry) {
    if (inodes.contains(entry.inode)) found.push_back(directory / entry.name);
    if (entry.type == DT_DIR) below.push_back(directory / entry.name);
  });
  for (const Path& path : below) find_below(path, inodes, found);
}

void add_below(Gate& gate, const Path& directory, const Place& place, StrayLinks& links,
               Inventory& inventory) {
  if (is_too_deep(directory)) return inventory.too_deep.push_back(directory);
  std::vector<std::pair<Path, Place>> below;
  const sys::Descriptor listing = force_listing(directory);
  if (!listing) sys::throw_if_shortage(errno, directory.native());
  for_each_entry(listing.get(), [&](const DirectoryEntry& entry) {
    Place own = gate.rules().step(place, directory.native(), entry.name);
    if (entry.type == DT_DIR) {
      below.emplace_back(directory / entry.name, own);
      if (own.hidden || own.writable != place.writable)
        inventory.items.push_back({directory / entry.name, own, entry.type});
      return;
    }
    if (own.writable && git::is_object_name(entry.name))
      inventory.object_files.push_back(directory / entry.name);
    if (gate.secrets().may_know(entry.inode)) own = gate.place_of(directory / entry.name);
    const auto strays = [&](const Path& link) {
      return !own.dependency && !links.admits(link, Snapshot::of(link).content);
    };
    if (!own.is_ordinary() || entry.type == DT_SOCK ||
        (entry.type == DT_LNK && (own.guards_links() || strays(directory / entry.name))) ||
        (own.records && entry.type != DT_REG)) {
      inventory.items.push_back({directory / entry.name, own, entry.type});
    }
  });
  for (const auto& [path, own] : below) {
    if (!own.store) add_below(gate, path, own, links, inventory);
  }
}

}  // namespace

Inventory take_inventory(Gate& gate) {
  gate.survey().absorb(Survey::walk(gate.plan(), true));
  Inventory inventory;
  StrayLinks links = gate.stray_links();
  for (const Path& root : gate.plan().roots())
    add_below(gate, root, gate.rules().classify(root), links, inventory);
  return inventory;
}

std::vector<git::ObjectKey> object_keys(const std::vector<Path>& files,
                                        const std::function<void(const Path&)>& on_failure) {
  std::vector<git::ObjectKey> keys;
  for (const Path& path : files) {
    try {
      git::for_each_key(path, [&](const git::ObjectKey& key) { keys.push_back(key); });
    } catch (const std::system_error&) {
      on_failure(path);
    }
  }
  git::sort_keys(keys);
  return keys;
}

std::vector<Path> find_inodes(const Plan& plan, const std::set<ino_t>& inodes) {
  std::vector<Path> found;
  for (const Grant& grant : plan.grants) {
    if (grant.writable && !inodes.empty()) find_below(grant.path, inodes, found);
  }
  return found;
}

}  // namespace devbox::workspace::direct
