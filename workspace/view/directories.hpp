#pragma once

#include "workspace/view/files.hpp"
#include "workspace/view/listings.hpp"

namespace devbox::workspace::view {

/// Makes, removes and moves names. Failures throw `std::system_error`. A NUL follows each name.
class Directories {
 public:
  /// All must outlive it.
  Directories(Gate& gate, Nodes& nodes, Resolver& resolver, Files& files, Listings& listings,
              undo::Recorder& recorder)
      : gate_(gate),
        nodes_(nodes),
        resolver_(resolver),
        files_(files),
        listings_(listings),
        recorder_(recorder) {}

  struct Created {
    fuse_entry_out entry;
    fuse_open_out opened;
  };
  Created create(Node& parent, std::string_view name, int flags, mode_t mode, pid_t thread);
  /// For `O_TMPFILE`.
  Created create_nameless(Node& parent, int flags, mode_t mode);
  /// A directory, a link that reads `text`, or a file of any other type.
  fuse_entry_out make(Node& parent, std::string_view name, mode_t mode, std::string_view text = {});
  fuse_entry_out link(Node& node, Node& parent, std::string_view name);

  void remove_file(Node& parent, std::string_view name);
  void remove_directory(Node& parent, std::string_view name);
  void rename(Node& parent, std::string_view name, Node& new_parent, std::string_view new_name,
              unsigned flags);

 private:
  /// The entry at a name that is about to be made or replaced.
  Entry find_target(Node& parent, std::string_view name, int flags = -1);
  Entry find_source(Node& parent, std::string_view name);
  /// With `is_plain`, the gate has not made it.
  fuse_entry_out introduce_new(const Entry& made, bool is_plain = false);
  void unlink(const Entry& entry);
  Snapshot content_of(const Entry& entry);
  void drop_name(const Entry& entry);
  /// Call it before the file `from` gets the name `to`, which may be that of a git pack index.
  void note_index(const Entry& from, const Entry& to);
  void remove(const Entry& entry);
  void rename_through_gate(const Entry& from, const Entry& to);
  void exchange(const Entry& first, const Entry& second);

  Gate& gate_;
  Nodes& nodes_;
  Resolver& resolver_;
  Files& files_;
  Listings& listings_;
  undo::Recorder& recorder_;
};

}  // namespace devbox::workspace::view
