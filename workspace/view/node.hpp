#pragma once

#include <linux/fuse.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <unordered_map>

#include "workspace/gate/gate.hpp"
#include "workspace/view/guest_locks.hpp"
#include "workspace/view/mapped_pages.hpp"

namespace devbox::workspace::view {

struct Node;

/// One opening of a file.
struct Handle {
  Node& node;
  sys::Descriptor file;
  bool reads;
  bool writes;
  /// `file` is the host's. Otherwise it is a draft, or a copy in memory.
  bool on_host;
  std::optional<fuse_attr> attributes;  ///< Those of a copy.
  bool flushes = false;  ///< The kernel tells of each close, and not only of the last.
  bool began_as_key = false;
  std::uint64_t verified = 0;  ///< The `Nodes::epoch` at which its class was last right.
  GuestLocks::Claim claim;
};

/// A guarded or secret file while it is open for writing. Only this copy is written.
struct Draft {
  sys::Descriptor file;
  sys::Path path;
  Gate::Base base;
  pid_t writer;
  bool changed = false;
};

/// What is kept of a file while it is open.
struct OpenFile {
  /// Only a file that is open both ways can be written through a mapping.
  bool may_be_mapped() const {
    return std::ranges::any_of(handles,
                               [](const Handle* each) { return each->reads && each->writes; });
  }
  /// Writers mostly read past the kernel's cache.
  bool uses_cache() const { return mapped.is_used() || handles.size() > writers; }

  std::vector<Handle*> handles;
  std::size_t writers = 0;
  bool locked = false;
  /// Set once the recorder expects changes. Those below this offset must go to it first.
  std::optional<std::uint64_t> recorded_from;
  bool unstamped = false;     ///< It has changed since the recorder last heard.
  bool may_be_index = false;  ///< Its writers may be changing the index of a git pack.
  std::optional<Draft> draft;
  MappedPages mapped;
  /// The last requests for which a write-back of its pages has begun, and has ended.
  std::uint64_t writing_back_for = 0;
  std::uint64_t written_back_for = 0;
};

struct Directory {
  std::unordered_map<std::string_view, Node*> children;
  // These two hold while `version` is that of the nodes.
  std::string path;
  Place place;
  std::uint64_t version = 0;
  sys::Descriptor descriptor;
  std::string watch;     ///< Its key for the watcher.
  bool watched = false;  ///< It and all above it are, so its entries may be cached.
  /// An overlay never looks a name up again, and answers `ESTALE` for ever once the kernel doubts
  /// it. So here each node stands for its name whatever the host does, and no name is forgotten.
  bool overlaid = false;
  bool surveyed = false;
  bool has_checked = false;  ///< A guarded or secret file is in it.
  /// A container has made it another user's. Each user now sees it as their own, as PostgreSQL
  /// demands of its data.
  bool given_away = false;
  bool pinned = false;  ///< It stays though the kernel does not know it.
};

/// One name that the kernel knows. A file with two names has two nodes, since their classes may
/// differ. A node that is not open goes on standing for its name when the file is replaced.
struct Node {
  bool is_directory() const { return directory != nullptr; }

  std::uint64_t id;
  Node* parent = nullptr;  ///< Null once the name is gone.
  std::string name;
  std::uint64_t lookups = 0;
  std::uint64_t key = 0;      ///< Tells the file from another under the same name.
  std::uint64_t told = 0;     ///< A digest of the attributes that the kernel has.
  std::uint64_t content = 0;  ///< The same for the pages that it may have. Zero if they are stale.
  /// For a VM: the upper half of the inode number that it shares with its file's other names.
  std::uint32_t number = 0;
  mode_t type = 0;
  bool attributes_cached : 1 = false;
  bool has_other_names : 1 = false;
  bool removed : 1 = false;     ///< By the sandbox.
  bool made_here : 1 = false;   ///< Only this sandbox has written it.
  bool host_wrote : 1 = false;  ///< Since its start was last looked at for a secret.
  bool looked_into : 1 = false;
  bool stale_pages : 1 = false;  ///< Since the kernel last got its attributes.
  std::unique_ptr<Directory> directory;
  std::unique_ptr<OpenFile> open;
};

}  // namespace devbox::workspace::view
