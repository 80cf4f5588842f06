#include "workspace/direct/inventory.hpp"

#include <algorithm>

#include "sys/shortage.hpp"
#include "workspace/gate/listing.hpp"

namespace devbox::workspace::direct {
namespace {

using sys::Path;

void add_below(Gate& gate, const Path& directory, const Place& place, Inventory& inventory) {
  if (directory.native().size() > PATH_MAX - 3 * NAME_MAX)
    return inventory.too_deep.push_back(directory);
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
    if (gate.secrets().may_know(entry.inode)) own = gate.place_of(directory / entry.name);
    if (!own.is_ordinary() || entry.type == DT_SOCK ||
        (entry.type == DT_LNK && own.guards_links()) || (own.records && entry.type != DT_REG)) {
      inventory.items.push_back({directory / entry.name, own, entry.type});
    }
  });
  for (const auto& [path, own] : below) {
    if (!own.store) add_below(gate, path, own, inventory);
  }
}

}  // namespace

Inventory take_inventory(Gate& gate) {
  gate.survey().absorb(Survey::walk(gate.plan(), true));
  Inventory inventory;
  for (const Path& root : gate.plan().roots())
    add_below(gate, root, gate.rules().classify(root), inventory);
  return inventory;
}

}  // namespace devbox::workspace::direct
