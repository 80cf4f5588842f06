#include "workspace/view/listings.hpp"

#include <algorithm>

#include "workspace/gate/listing.hpp"
#include "workspace/view/databases.hpp"

namespace devbox::workspace::view {
namespace {

constexpr std::size_t most_under_way = 16;

std::uint64_t position_of(std::string_view name) {
  return std::hash<std::string_view>()(name) >> 2 | 4;
}

}  // namespace

Listings::Listing Listings::list(Node& node) {
  const Directory& directory = nodes_.enter(node);
  const sys::Path path = directory.path;
  const std::vector<sys::Path> held = gate_.held().in(path);
  Listing listing{{1, ".", DT_DIR, node.id}, {2, "..", DT_DIR, node.id}};
  const auto place_of = [&](std::string_view name) {
    return gate_.rules().step(directory.place, directory.path, name);
  };
  const sys::Descriptor opened = open_listing(directory.descriptor.get(), ".");
  const bool whole =
      opened && for_each_entry(opened.get(), [&](const DirectoryEntry& entry) {
        if (!held.empty() && gate_.held().find(path / entry.name) != nullptr) return;
        if (directory.place.hidden && !gate_.is_listed(path / entry.name, place_of(entry.name)))
          return;
        listing.push_back(
            {position_of(entry.name), std::string(entry.name), entry.type, entry.inode});
      });
  if (!whole) fail(errno);
  for (const sys::Path& changed : held) {
    const std::string name = changed.filename();
    if (const Version version = gate_.show(changed, place_of(name)); version.exists())
      listing.push_back({position_of(name), name, static_cast<unsigned char>(IFTODT(version.mode)),
                         position_of(name)});
  }
  std::ranges::sort(listing, {}, &Item::position);
  return listing;
}

std::string Listings::read(Node& node, const fuse_read_in& request) {
  if (node.removed || nodes_.is_top(node)) return {};
  auto found = std::ranges::find(under_way_, node.id, &std::pair<std::uint64_t, Listing>::first);
  if (request.offset == 0 || found == under_way_.end()) {
    Listing listing = list(node);
    if (found != under_way_.end()) under_way_.erase(found);
    if (under_way_.size() == most_under_way) under_way_.pop_back();
    under_way_.emplace_front(node.id, std::move(listing));
    found = under_way_.begin();
  }
  const Directory& directory = nodes_.enter(node);
  const bool has_held = gate_.held().has_any_in(directory.path);
  std::string reply;
  const Listing& listing = found->second;
  for (auto item = std::ranges::upper_bound(listing, request.offset, {}, &Item::position);
       item != listing.end(); ++item) {
    const std::size_t size = FUSE_DIRENT_ALIGN(FUSE_NAME_OFFSET_DIRENTPLUS + item->name.size());
    if (reply.size() + size > request.size) break;
    fuse_entry_out known{};
    // A file that the gate has to judge gets its node only when it is asked for.
    const bool plain =
        item->position > 2 && !is_database_name(item->name) &&
        (item->type == DT_DIR ||
         gate_.rules().step(directory.place, directory.path, item->name).is_ordinary()) &&
        !(has_held && gate_.held().find(sys::Path(directory.path) / item->name) != nullptr);
    try {
      if (plain) {
        Entry entry = resolver_.find(node, item->name);
        if (!entry.exists()) continue;
        known = resolver_.introduce(entry);
      }
    } catch (const std::system_error&) {
      known = {};  // A directory can be listed without being searchable.
    }
    const fuse_dirent dirent{known.nodeid != 0 ? known.attr.ino : item->inode, item->position,
                             static_cast<std::uint32_t>(item->name.size()), item->type};
    const std::size_t start = reply.size();
    reply.append(bytes_of(known)).append(bytes_of(dirent)).append(item->name).resize(start + size);
  }
  if (reply.empty()) under_way_.erase(found);
  return reply;
}

}  // namespace devbox::workspace::view
