#pragma once

#include <deque>

#include "workspace/gate/status.hpp"
#include "workspace/view/connection.hpp"
#include "workspace/view/node.hpp"
#include "workspace/view/watcher.hpp"

namespace devbox::workspace::view {

/// The tree of names that the kernel knows. Its top has one directory for each of the plan's roots,
/// named by its number. Failures throw `std::system_error`.
class Nodes {
 public:
  /// All must outlive it.
  Nodes(Gate& gate, Watcher& watcher, const Connection& connection);

  Node& at(std::uint64_t id);
  /// Null if there is none, as for the rest.
  Node* find(std::uint64_t id);
  static Node* child(Node& parent, std::string_view name);
  Node* watched(std::string_view key);
  /// The node of an absolute path.
  Node* at_path(const sys::Path& path);
  const std::unordered_map<std::uint64_t, Node>& all() const { return nodes_; }

  bool is_top(const Node& node) const { return node.id == FUSE_ROOT_ID; }
  bool is_root(const Node& node) const { return node.parent != nullptr && is_top(*node.parent); }

  /// A node without a name.
  Node& make(mode_t type, std::uint64_t key);
  /// Gives `node` a name, which it takes from any other.
  void attach(Node& node, Node& parent, std::string_view name);
  /// Takes its name. It may be gone after the next `tidy`.
  void detach(Node& node);
  void rebind(Node& node, std::uint64_t key);
  void forget(Node& node, std::uint64_t lookups);
  /// A directory with this key whose name is gone: the host has moved it.
  Node* moved_directory(std::uint64_t key);

  // A VM's file server keeps one node for each inode number, and uses it for all names that have
  // the number. So such a node stands for its file rather than for its name.

  /// Gives `node` the number of its file's other names.
  void share_number(Node& node);
  /// `node` no longer stands for that file, whose other names get a new number.
  void unshare_number(Node& node);
  /// Another node with its number that still has a name.
  Node* other_name(const Node& node);
  /// `node`, or such a one if its own name is gone.
  Node& surviving(Node& node);

  /// The directory with its path and place up to date. `ESTALE` if it has none any more.
  Directory& locate(Node& node);
  /// The same with its descriptor, until the next `tidy`.
  Directory& open(Node& node);
  /// The same once the survey has seen its entries.
  Directory& enter(Node& node);
  /// Comes before the directory is first read.
  void watch(Node& node, dev_t device);
  /// For an overlaid name that the host has replaced: nothing at or below it is cached any more.
  /// `forget_content` gets each node there.
  void unwatch(Node& node, const std::function<void(Node&)>& forget_content);
  bool is_reachable(const Node& node) const;
  /// Whether the host's changes to it are sure to be heard of.
  bool is_watched(Node& node);
  std::string path_in_mount(const Node& node) const;

  /// Has the kernel ask for the attributes again, if it has any.
  void expire(Node& node);
  /// The same for every name of the file with this key.
  void expire_all(std::uint64_t key);
  /// The file has changed past the kernel's cache, perhaps with no change of its time or size.
  void doubt_pages(std::uint64_t key);

  /// Has the next change to the file with this key go to the recorder, under whichever name.
  void end_recording(std::uint64_t key);

  /// Changes whenever the class of an open file may have.
  std::uint64_t epoch() const;
  void close_directories();
  /// Between requests: frees what nothing refers to, and bounds the open directories.
  void tidy();

 private:
  std::uint64_t version() const { return moves_ + gate_.rules().version(); }
  void unlink(Node& node);
  void unlist(Node& node);

  Gate& gate_;
  Watcher& watcher_;
  const Connection& connection_;
  std::vector<sys::Path> roots_;
  std::unordered_map<std::uint64_t, Node> nodes_;
  std::unordered_multimap<std::uint64_t, Node*> by_key_;
  std::map<std::string, Node*, std::less<>> by_watch_;
  std::deque<std::uint64_t> open_directories_;
  std::vector<std::uint64_t> passing_;  ///< Directories that are open for this request only.
  std::vector<std::uint64_t> unneeded_;
  std::uint64_t last_id_ = 0;
  std::uint64_t moves_ = 0;
};

/// How many descriptors each may keep. The rest are the gate's, which must never run out.
struct DescriptorShares {
  std::size_t directories;
  std::size_t files;
};
const DescriptorShares& descriptor_shares();

}  // namespace devbox::workspace::view
