#include "workspace/view/nodes.hpp"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "sys/error.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::workspace::view {
namespace {

/// Each directory keeps its path, and a sandbox can nest them without end.
constexpr std::size_t longest_path = 4 * PATH_MAX;

}  // namespace

const DescriptorShares& descriptor_shares() {
  static const DescriptorShares shares = [] {
    constexpr std::size_t reserve = 64;
    const auto limit = static_cast<std::size_t>(::sysconf(_SC_OPEN_MAX));
    const std::size_t directories = std::min<std::size_t>(256, limit / 8);
    return DescriptorShares{directories, limit - std::min(limit, directories + reserve)};
  }();
  return shares;
}

Nodes::Nodes(Gate& gate, Watcher& watcher, const Connection& connection)
    : gate_(gate), watcher_(watcher), connection_(connection), roots_(gate.plan().roots()) {
  // The limit cannot be asked for once the server is confined.
  descriptor_shares();
  Node& top = make(S_IFDIR, 0);
  top.directory->pinned = true;
  for (std::size_t i = 0; i < roots_.size(); ++i) {
    auto opened = sys::open_at(AT_FDCWD, roots_[i], O_PATH | O_DIRECTORY, sys::Links::refuse);
    struct statx status{};
    if (!look(opened.get(), "", status)) sys::throw_errno("cannot open " + roots_[i].native());
    Node& root = make(S_IFDIR, key_of(status));
    attach(root, top, std::to_string(i));
    root.directory->descriptor = std::move(opened);
    root.directory->path = roots_[i];
    root.directory->pinned = true;
    watch(root, device_of(status));
  }
}

Node* Nodes::find(std::uint64_t id) {
  const auto found = nodes_.find(id);
  return found == nodes_.end() ? nullptr : &found->second;
}

Node& Nodes::at(std::uint64_t id) {
  Node* node = find(id);
  if (node == nullptr) fail(ESTALE);
  return *node;
}

Node* Nodes::child(Node& parent, std::string_view name) {
  const auto found = parent.directory->children.find(name);
  return found == parent.directory->children.end() ? nullptr : found->second;
}

Node* Nodes::watched(std::string_view key) {
  const auto found = by_watch_.find(key);
  return found == by_watch_.end() ? nullptr : found->second;
}

Node* Nodes::at_path(const sys::Path& path) {
  for (std::size_t i = 0; i < roots_.size(); ++i) {
    if (!sys::is_within(path, roots_[i])) continue;
    Node* node = child(at(FUSE_ROOT_ID), std::to_string(i));
    for (const sys::Path& name : path.lexically_relative(roots_[i])) {
      if (node == nullptr || name == ".") break;
      node = node->is_directory() ? child(*node, name.native()) : nullptr;
    }
    return node;
  }
  return nullptr;
}

Node& Nodes::make(mode_t type, std::uint64_t key) {
  Node& node = nodes_[++last_id_];
  node.id = last_id_;
  node.type = type;
  node.key = key;
  if (S_ISDIR(type)) node.directory = std::make_unique<Directory>();
  by_key_.emplace(key, &node);
  unneeded_.push_back(node.id);
  return node;
}

void Nodes::unlink(Node& node) {
  if (node.parent == nullptr) return;
  node.parent->directory->children.erase(node.name);
  unneeded_.push_back(node.parent->id);
  node.parent = nullptr;
  if (!node.is_directory()) return;
  node.directory->version = 0;
  if (!node.directory->children.empty()) ++moves_;
}

void Nodes::attach(Node& node, Node& parent, std::string_view name) {
  std::string own(name);
  if (Node* other = child(parent, own); other != nullptr && other != &node) detach(*other);
  unlink(node);
  node.parent = &parent;
  node.name = std::move(own);
  parent.directory->children.emplace(node.name, &node);
}

void Nodes::detach(Node& node) {
  unlink(node);
  unneeded_.push_back(node.id);
  if (node.number != 0) expire(node);
  if (!node.is_directory()) return;
  node.directory->descriptor.reset();
  // What is kept only to be watched goes with it.
  for (std::vector<Node*> pending{&node}; !pending.empty();) {
    Node& next = *pending.back();
    pending.pop_back();
    if (!next.is_directory() || !std::exchange(next.directory->pinned, false)) continue;
    unneeded_.push_back(next.id);
    for (const auto& [name, below] : next.directory->children) pending.push_back(below);
  }
}

void Nodes::unlist(Node& node) {
  auto at = by_key_.equal_range(node.key).first;
  while (at->second != &node) ++at;
  by_key_.erase(at);
}

void Nodes::rebind(Node& node, std::uint64_t key) {
  unshare_number(node);
  unlist(node);
  by_key_.emplace(node.key = key, &node);
  node.content = 0;
  node.made_here = node.looked_into = false;
  expire(node);
}

void Nodes::forget(Node& node, std::uint64_t lookups) {
  node.lookups -= std::min(lookups, node.lookups);
  if (node.lookups > 0) return;
  node.attributes_cached = false;
  node.content = 0;
  unneeded_.push_back(node.id);
}

Node* Nodes::moved_directory(std::uint64_t key) {
  for (auto [at, last] = by_key_.equal_range(key); at != last; ++at) {
    Node& node = *at->second;
    if (node.is_directory() && !node.removed && !is_reachable(node)) return &node;
  }
  return nullptr;
}

void Nodes::share_number(Node& node) {
  for (auto [at, last] = by_key_.equal_range(node.key); node.number == 0 && at != last; ++at)
    node.number = at->second->number;
  if (node.number == 0) node.number = static_cast<std::uint32_t>(++last_id_);
}

void Nodes::unshare_number(Node& node) {
  if (std::exchange(node.number, 0) == 0) return;
  const auto number = static_cast<std::uint32_t>(++last_id_);
  for (auto [at, last] = by_key_.equal_range(node.key); at != last; ++at) {
    if (at->second->number != 0) at->second->number = number;
  }
  expire_all(node.key);
}

Node* Nodes::other_name(const Node& node) {
  if (node.number == 0) return nullptr;
  for (auto [at, last] = by_key_.equal_range(node.key); at != last; ++at) {
    Node* other = at->second;
    if (other != &node && other->number == node.number && is_reachable(*other)) return other;
  }
  return nullptr;
}

Node& Nodes::surviving(Node& node) {
  Node* other = node.number == 0 || is_reachable(node) ? nullptr : other_name(node);
  return other != nullptr ? *other : node;
}

bool Nodes::is_reachable(const Node& node) const {
  const Node* at = &node;
  while (at->parent != nullptr) at = at->parent;
  return is_top(*at);
}

Directory& Nodes::locate(Node& node) {
  if (!node.is_directory()) fail(ENOTDIR);
  Directory& directory = *node.directory;
  if (directory.version == version()) return directory;
  if (node.parent == nullptr) fail(is_top(node) ? EROFS : node.removed ? ENOENT : ESTALE);
  if (is_root(node)) {
    directory.place = gate_.rules().classify(directory.path);
    directory.watched = !directory.watch.empty();
  } else {
    const Directory& parent = locate(*node.parent);
    if (parent.path.size() > longest_path) fail(ENAMETOOLONG);
    // What the survey has found goes by paths.
    std::string path = parent.path + '/' + node.name;
    if (path != directory.path) directory.surveyed = false;
    directory.path = std::move(path);
    directory.place = gate_.rules().step(parent.place, parent.path, node.name);
    directory.watched = parent.watched && !directory.watch.empty();
  }
  const std::vector<sys::Path>& overlaid = gate_.plan().overlaid;
  directory.overlaid = !overlaid.empty() && sys::is_within_any(directory.path, overlaid);
  directory.version = version();
  return directory;
}

Directory& Nodes::open(Node& node) {
  Directory& directory = locate(node);
  if (directory.descriptor) return directory;
  sys::Descriptor opened(::openat(open(*node.parent).descriptor.get(), node.name.c_str(),
                                  O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!opened && errno != ENOENT && errno != ENOTDIR) fail(errno);
  struct statx status{};
  if (!look(opened.get(), "", status) || key_of(status) != node.key) {
    if (!node.parent->directory->overlaid) {
      detach(node);
      fail(ESTALE);
    }
    if (!opened) fail(ENOENT);
    rebind(node, key_of(status));
    directory.surveyed = false;
  }
  directory.descriptor = std::move(opened);
  // Where no event would tell that it was moved, it is opened by its name each time.
  if (node.parent->directory->watched) {
    open_directories_.push_back(node.id);
  } else {
    passing_.push_back(node.id);
  }
  return directory;
}

Directory& Nodes::enter(Node& node) {
  Directory& directory = open(node);
  if (directory.surveyed) return directory;
  directory.has_checked = gate_.survey().visit(directory.path);
  directory.surveyed = true;
  return locate(node);
}

void Nodes::watch(Node& node, dev_t device) {
  if (by_watch_.size() >= config::limits::watched_directories) return;
  Directory& directory = open(node);
  if (!is_root(node) && !node.parent->directory->watched) return;
  std::string key = watcher_.watch(directory.descriptor.get(), device);
  // The same directory may be mounted in two places. The second is not cached.
  const Node* other = watched(key);
  if (key.empty() || (other != nullptr && is_reachable(*other))) return;
  by_watch_[directory.watch = std::move(key)] = &node;
  directory.version = 0;
}

void Nodes::unwatch(Node& node, const std::function<void(Node&)>& forget_content) {
  forget_content(node);
  node.content = 0;
  if (!node.is_directory()) return;
  Directory& directory = *node.directory;
  if (watched(directory.watch) == &node) by_watch_.erase(directory.watch);
  directory.watch.clear();
  directory.descriptor.reset();
  directory.version = 0;
  for (const auto& [name, below] : directory.children) unwatch(*below, forget_content);
}

bool Nodes::is_watched(Node& node) {
  if (!is_reachable(node) || is_top(node)) return false;
  return locate(node.is_directory() ? node : *node.parent).watched;
}

std::string Nodes::path_in_mount(const Node& node) const {
  return is_root(node) ? node.name : path_in_mount(*node.parent) + '/' + node.name;
}

void Nodes::expire(Node& node) {
  // A needless notification makes the kernel discard an answer that is on its way.
  if (node.attributes_cached) connection_.expire_attributes(node.id);
  node.attributes_cached = false;
}

void Nodes::end_recording(std::uint64_t key) {
  for (auto [at, end] = by_key_.equal_range(key); at != end; ++at) {
    if (at->second->open) at->second->open->recorded_from.reset();
  }
}

void Nodes::expire_all(std::uint64_t key) {
  for (auto [at, last] = by_key_.equal_range(key); at != last; ++at) expire(*at->second);
}

void Nodes::doubt_pages(std::uint64_t key) {
  for (auto [at, last] = by_key_.equal_range(key); at != last; ++at) {
    at->second->stale_pages = true;
    at->second->content = 0;
  }
}

std::uint64_t Nodes::epoch() const { return version() + gate_.secrets().known_files(); }

void Nodes::close_directories() {
  passing_.insert(passing_.end(), open_directories_.begin(), open_directories_.end());
  open_directories_.clear();
}

void Nodes::tidy() {
  for (; open_directories_.size() > descriptor_shares().directories; open_directories_.pop_front())
    passing_.push_back(open_directories_.front());
  for (; !passing_.empty(); passing_.pop_back()) {
    if (Node* node = find(passing_.back())) node->directory->descriptor.reset();
  }
  while (!unneeded_.empty()) {
    Node* node = find(unneeded_.back());
    unneeded_.pop_back();
    if (node == nullptr || node->lookups > 0 || node->open) continue;
    if (node->is_directory()) {
      if (node->directory->pinned || !node->directory->children.empty()) continue;
      if (watched(node->directory->watch) == node) by_watch_.erase(node->directory->watch);
    }
    unlink(*node);
    unlist(*node);
    nodes_.erase(node->id);
  }
}

}  // namespace devbox::workspace::view
