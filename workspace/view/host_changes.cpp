#include "workspace/view/host_changes.hpp"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/shortage.hpp"
#include "workspace/gate/listing.hpp"
#include "workspace/view/databases.hpp"

namespace devbox::workspace::view {

using sys::Path;

HostChanges::HostChanges(Gate& gate, Nodes& nodes, Resolver& resolver, Watcher& watcher,
                         Notifier& notifier, undo::Recorder& recorder)
    : gate_(gate),
      nodes_(nodes),
      resolver_(resolver),
      watcher_(watcher),
      notifier_(notifier),
      recorder_(recorder) {
  const sys::Descriptor held = open_listing(AT_FDCWD, gate.held().directory());
  struct stat status{};
  if (::fstat(held.get(), &status) == 0) held_watch_ = watcher.watch(held.get(), status.st_dev);
}

void HostChanges::catch_up() try {
  if (held_watch_.empty()) {
    for (const std::string& file : gate_.held().changed_files()) on_held(file);
  }
  news_ |= watcher_.drain([this](const Watcher::Event& event) {
    try {
      handle(event);
    } catch (const std::system_error& error) {
      // Otherwise the directory has gone or is closed, and the sandbox finds it so too.
      sys::throw_if_shortage(error.code().value(), "a directory that has changed");
    }
  });
} catch (const sys::Shortage&) {
  // The events that were read with this one are lost.
  gate_.survey().note_failure();
  throw;
}

void HostChanges::handle(const Watcher::Event& event) {
  if (event.key.empty()) return start_over();
  if (event.key == held_watch_) return on_held(std::string(event.name));
  Node* directory = nodes_.watched(event.key);
  if (directory == nullptr || !nodes_.is_reachable(*directory)) return;
  if (event.name != ".") return on_entry(*directory, event.name, event.renames, event.writes);
  nodes_.expire(*directory);
  // Its mode may have changed.
  nodes_.close_directories();
}

void HostChanges::on_directory(Node& node) {
  nodes_.expire(node);
  if (node.lookups > 0) notifier_.forget_content(node.id);
}

void HostChanges::on_content(Node& node, bool writes) {
  nodes_.expire_all(node.key);
  if (!writes) return;
  nodes_.doubt_pages(node.key);
  node.made_here = false;
  recorder_.disown(node.key);
  nodes_.end_recording(node.key);
  node.host_wrote = true;
  // A writer's cache goes by the attributes, which it asks for each time, unless it is mapped.
  if (node.open &&
      (node.attributes_cached || node.open->writers == 0 || node.open->mapped.is_used()))
    notifier_.forget_content(node.id);
}

void HostChanges::on_entry(Node& parent, std::string_view name, bool renames, bool writes) {
  Node* node = Nodes::child(parent, name);
  if (node != nullptr && !node->is_directory()) on_content(*node, writes);
  if (renames) on_directory(parent);
  const bool overlaid = nodes_.locate(parent).overlaid;
  const bool forgets = renames && !overlaid && parent.lookups > 0 && !is_database_name(name);
  if (forgets && node == nullptr) notifier_.forget_name(parent.id, name);

  Directory& directory = nodes_.open(parent);
  const Path path = Path(directory.path) / name;
  struct statx status{};
  const bool exists = look(directory.descriptor.get(), c_string(name), status);
  if (renames && Survey::shapes_directory(name)) {
    gate_.survey().visit(directory.path);
    nodes_.locate(parent);
  }
  Place place = gate_.rules().step(directory.place, directory.path, name);
  if (exists && !S_ISDIR(status.stx_mode)) {
    if (gate_.secrets().may_know(status.stx_ino))
      gate_.secrets().refine(place, identity_of(status));
    if (gate_.survey().examine(path, place, IFTODT(status.stx_mode))) directory.has_checked = true;
    if (renames) nodes_.expire_all(key_of(status));
  }
  if (exists && renames && S_ISDIR(status.stx_mode)) arrivals_.push_back(path);
  const bool is_held = gate_.held().find(path) != nullptr;
  if (is_held) on_directory(parent);

  const bool replaced = node != nullptr && renames && (!exists || key_of(status) != node->key) &&
                        !(node->open && node->open->draft);
  if (overlaid) {
    if (replaced) nodes_.unwatch(*node, [this](Node& each) { on_directory(each); });
    return;
  }
  if (replaced) {
    // The node of a directory that was only moved lives on under its new name.
    if (!place.unlisted)
      replay(Replay::Kind::removal, parent, name, node->type, node->is_directory() ? 0 : node->id);
    if (forgets) notifier_.forget_name(parent.id, name);
    nodes_.detach(*node);
  } else if (renames && !exists && !is_held && !place.unlisted) {
    replay(Replay::Kind::removal, parent, name, S_IFREG);
  }
  if (!exists || place.unlisted) return;
  if (renames && (node == nullptr || replaced || !node->is_directory()))
    replay(Replay::Kind::creation, parent, name, status.stx_mode & S_IFMT);
  if (S_ISREG(status.stx_mode)) replay(Replay::Kind::write, parent, name, S_IFREG);
}

void HostChanges::replay(Replay::Kind kind, Node& parent, std::string_view name, mode_t type,
                         std::uint64_t removed) {
  if (parent.lookups == 0 || is_database_name(name) || S_ISCHR(type) || S_ISBLK(type)) return;
  notifier_.replay(
      {kind, parent.id, nodes_.path_in_mount(parent), std::string(name), type, removed});
}

bool HostChanges::answer(const Replay& change, Request request, const Connection& connection) {
  const fuse_in_header& header = request.header;
  const auto reply = [&](std::string_view bytes) { connection.reply(header.unique, bytes); };
  const auto ghost = [&](Node& node) {
    ++node.lookups;
    const fuse_attr attributes = node.open
                                     ? resolver_.attributes(node).attr
                                     : fuse_attr{.ino = node.id, .mode = node.type, .nlink = 1};
    reply(bytes_of(fuse_entry_out{.nodeid = node.id, .attr = attributes}));
    return node.id;
  };
  switch (header.opcode) {
    case FUSE_LOOKUP: {
      if (change.kind == Replay::Kind::write || header.nodeid != change.parent ||
          request.take_name() != change.name) {
        return false;
      }
      Node* old = nodes_.find(change.removed);
      if (change.kind == Replay::Kind::creation) {
        connection.reply_error(header.unique, ENOENT);
      } else {
        // Those who watch the file itself hear of its end only through its own node.
        ghost_ =
            ghost(old != nullptr && old->parent == nullptr ? *old : nodes_.make(change.type, 0));
      }
      return true;
    }
    case FUSE_UNLINK:
    case FUSE_RMDIR:
      // Unless it found the ghost, it has found what has taken the name since.
      connection.reply_error(header.unique, std::exchange(ghost_, 0) != 0 ? 0 : EBUSY);
      return true;
    case FUSE_MKNOD:
    case FUSE_MKDIR:
    case FUSE_SYMLINK: {
      Entry entry = resolver_.find(nodes_.at(header.nodeid), change.name);
      if (entry.type == change.type) {
        reply(bytes_of(resolver_.introduce(entry)));
      } else {
        ghost(nodes_.make(change.type, 0));
      }
      return true;
    }
    case FUSE_OPEN:
      reply(bytes_of(
          fuse_open_out{.open_flags = FOPEN_DIRECT_IO | FOPEN_KEEP_CACHE | FOPEN_NOFLUSH}));
      return true;
    case FUSE_FALLOCATE:
    case FUSE_FLUSH: reply({}); return true;
    case FUSE_SETATTR: connection.reply_error(header.unique, EPERM); return true;
    default: return false;
  }
}

void HostChanges::on_held(const std::string& file) {
  const Path path = gate_.held().reload(file);
  Node* parent = path.empty() ? nullptr : nodes_.at_path(path.parent_path());
  if (parent == nullptr || !parent->is_directory()) return;
  on_directory(*parent);
  if (!parent->directory->overlaid) notifier_.forget_name(parent->id, path.filename().native());
}

/// Events were lost. To forget every name would also drop the mounts that lie on them.
void HostChanges::start_over() {
  std::vector<std::uint64_t> directories;
  for (const auto& [id, node] : nodes_.all()) {
    if (node.is_directory() && !node.directory->watch.empty()) directories.push_back(id);
  }
  std::ranges::sort(directories);
  for (const std::uint64_t id : directories) {
    nodes_.tidy();
    Node* node = nodes_.find(id);
    if (node == nullptr || !nodes_.is_reachable(*node)) continue;
    try {
      std::set<std::string> names;
      for (const auto& [name, child] : node->directory->children) names.emplace(name);
      const sys::Descriptor listing = open_listing(nodes_.open(*node).descriptor.get(), ".");
      for_each_entry(listing.get(),
                     [&](const DirectoryEntry& entry) { names.emplace(entry.name); });
      on_directory(*node);
      for (const std::string& name : names) {
        const Node* child = Nodes::child(*node, name);
        struct statx status{};
        const bool same = child != nullptr && look(listing.get(), name.c_str(), status) &&
                          key_of(status) == child->key;
        if (!same || (!child->is_directory() && Resolver::digest(status) != child->told))
          on_entry(*node, name, !same, true);
      }
    } catch (const std::system_error& error) {
      sys::throw_if_shortage(error.code().value(), "a directory that has changed");
    }
  }
  for (const std::string& file : gate_.held().changed_files()) on_held(file);
}

void HostChanges::watch_later(const Path& directory, bool with_those_below) {
  if (watched_ahead_ + waiting_.size() < config::limits::directories_watched_ahead)
    waiting_.emplace_back(directory, with_those_below);
}

void HostChanges::watch(const Path& directory) {
  if (nodes_.at_path(directory) == nullptr &&
      gate_.plan().grant_of(directory.parent_path()) != nullptr)
    watch(directory.parent_path());
  try {
    Node* node = nodes_.at_path(directory);
    if (Node* parent = nodes_.at_path(directory.parent_path());
        node == nullptr && parent != nullptr) {
      const std::string name = directory.filename();
      Entry entry = resolver_.find(*parent, name);
      if (S_ISDIR(entry.type)) node = &resolver_.node_for(entry);
    }
    if (node == nullptr || !node->is_directory()) return;
    watched_ahead_ += std::exchange(node->directory->pinned, true) ? 0 : 1;
    nodes_.enter(*node);
  } catch (const std::system_error& error) {
    sys::throw_if_shortage(error.code().value(), directory.native());
  }
}

std::vector<Path> HostChanges::watch_ahead(const Path& directory, bool lists) {
  const Place place = gate_.rules().classify(directory);
  if (place.dependency || place.refs || place.hidden) return {};
  watch(directory);
  if (!lists) return {};
  std::vector<Path> below;
  const sys::Descriptor listing = open_listing(AT_FDCWD, directory);
  for_each_entry(listing.get(), [&](const DirectoryEntry& entry) {
    if (entry.type == DT_DIR) below.push_back(directory / entry.name);
  });
  return below;
}

void HostChanges::work() {
  const auto next = std::move(waiting_.front());
  waiting_.pop_front();
  for (const Path& below : watch_ahead(next.first, next.second)) watch_later(below);
}

void HostChanges::visit_arrivals() {
  // git inside must find their secrets in `info/exclude`, which it reads before it walks the tree.
  constexpr std::size_t most_at_once = 256;
  for (std::size_t count = 0; !arrivals_.empty(); ++count, arrivals_.pop_front()) {
    if (count >= most_at_once || watched_ahead_ >= config::limits::directories_watched_ahead) {
      watch_later(arrivals_.front());
      continue;
    }
    for (Path& below : watch_ahead(arrivals_.front(), true)) arrivals_.push_back(std::move(below));
    nodes_.tidy();
  }
}

}  // namespace devbox::workspace::view
