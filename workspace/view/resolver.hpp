#pragma once

#include "workspace/undo/recorder.hpp"
#include "workspace/view/nodes.hpp"

namespace devbox::workspace::view {

/// What one name is for the sandbox at this moment. Valid for one request.
struct Entry {
  bool exists() const { return type != 0; }
  sys::Path path() const { return directory->path + '/' + std::string(name); }
  int base() const { return directory->descriptor.get(); }
  undo::Entry on_host() const {
    return {base(), c_string(name), (directory->path + '/').append(name), status};
  }
  /// Whether a change to it, or to a file of `new_type` in its place, must pass the gate.
  bool needs_gate(mode_t new_type = 0) const {
    return checked || ((S_ISLNK(type) || S_ISLNK(new_type)) && place.guards_links());
  }

  Node* parent;
  Directory* directory;
  std::string_view name;  ///< A NUL follows it.
  Place place;
  /// The gate decides about it. Otherwise it is the host's entry, as `status` describes it.
  bool checked = false;
  Version version;
  struct statx status{};  ///< Of the host's entry, if there is one.
  mode_t type = 0;
  std::uint64_t key = 0;
  sys::Descriptor file;  ///< If it was opened on the way.
};

/// Finds what names stand for, and tells the kernel so.
class Resolver {
 public:
  /// Both must outlive it. Files born after `launch` may be drafts of the host's programs.
  Resolver(Gate& gate, Nodes& nodes, std::chrono::nanoseconds launch);

  /// With `flags` that are not negative, an ordinary file is opened with them and then looked at,
  /// so that what is judged is what was opened.
  Entry find(Node& parent, std::string_view name, int flags = -1);
  /// What the name of `node` stands for now, which `node` then does too. `ESTALE` if it cannot.
  Entry current(Node& node, int flags = -1);

  /// The node for an entry that exists.
  Node& node_for(Entry& entry);
  /// The answer to a lookup, which counts as one.
  fuse_entry_out introduce(Entry& entry);
  fuse_attr_out attributes(Node& node);
  fuse_attr_out attributes(Node& node, const Entry& entry);
  fuse_attr_out attributes(Node& node, const struct statx& status);

  /// Before the sandbox reads, writes or moves an ordinary file: postpones the request while the
  /// file may be the draft of a secret or guarded one, and makes `entry` checked if its content is
  /// a secret's.
  void screen(Entry& entry);
  /// Whether an open file of the host's, with an ordinary name in `directory`, starts as a secret
  /// does. It has that class from then on. `head` may hold the start as it was just read.
  bool holds_secret(Node* node, int file, const struct statx& status, const sys::Path& directory,
                    std::string_view head = {});

  /// Changes with a file's content.
  static std::uint64_t digest(const struct statx& status);

 private:
  void check(Entry& entry);
  fuse_attr convert(const struct statx& status) const;
  fuse_attr_out tell(Node& node, fuse_attr attributes, bool cacheable);

  Gate& gate_;
  Nodes& nodes_;
  std::chrono::nanoseconds launch_;
  dev_t device_ = 0;  ///< Of the project, whose inode numbers are shown as they are.
};

}  // namespace devbox::workspace::view
