#pragma once

#include <fcntl.h>

#include "workspace/view/activity.hpp"
#include "workspace/view/locks.hpp"
#include "workspace/view/resolver.hpp"

namespace devbox::workspace::view {

/// The files that the sandbox has open. Failures throw `std::system_error`.
class Files {
 public:
  /// All must outlive it. `catch_up` takes note of all that the host has done so far.
  Files(Gate& gate, Nodes& nodes, Resolver& resolver, const Connection& connection,
        undo::Recorder& recorder, Activity& activity, std::function<void()> catch_up);

  Handle& at(std::uint64_t number);
  Locks& locks() { return locks_; }

  /// `thread` is the caller, here and below.
  fuse_open_out open(Node& node, int flags, pid_t thread);
  /// For an entry that was found with `access_of(flags)`, and screened.
  fuse_open_out open(Node& node, Entry& entry, int flags, pid_t thread);
  /// For a file of the host's that has just been made, and is `file`.
  fuse_open_out adopt(Node& node, sys::Descriptor file, int flags);
  static int access_of(int flags) { return flags & O_ACCMODE; }

  /// The result is valid until the next call.
  std::string_view read(const fuse_read_in& request);
  std::size_t write(const fuse_write_in& request, std::string_view data);
  /// Call it before the file is changed through `handle` in any other way, at or past `offset`.
  int prepare_change(Handle& handle, std::uint64_t offset);
  /// Has `change` alter the host's `file` of `node` at or past `offset`, through no handle.
  void alter(Node& node, int file, std::uint64_t offset, const std::function<void()>& change);
  /// Tells the recorder what has become of the files that are still being written.
  void stamp_all();
  bool has_unstamped() const { return unstamped_; }
  /// Refuses a handle whose file has become secret or guarded since it was opened.
  void verify(Handle& handle, std::string_view head = {});
  /// A draft holds no more than the gate takes.
  static void check_size(const Handle& handle, std::uint64_t size);
  void flush(Handle& handle, std::uint64_t owner);
  void release(std::uint64_t number);

  /// The content of the draft that `node` has.
  static Snapshot snapshot(const Draft& draft);
  /// `node` has been renamed through the gate: its writers go on at the new name.
  void follow_rename(Node& node, const Snapshot& content);
  /// Call it before the writers of `node`, if any, can change the index of a git pack.
  void suspect_index(Node& node);
  /// Hands the drafts that are still open to the gate.
  void close_all();
  /// The descriptors that they take.
  std::size_t count() const { return handles_.size() * (gate_.plan().for_vm ? 2 : 1); }

 private:
  /// Comes before the host's `file` is truncated, and before it is added.
  GuestLocks::Claim claim(const sys::Descriptor& file, int flags);
  fuse_open_out add(Node& node, sys::Descriptor file, int flags, bool on_host,
                    GuestLocks::Claim claim = {});
  fuse_open_out reopen(Node& node, int flags);
  fuse_open_out open_checked(Node& node, Entry& entry, int flags, pid_t thread);
  bool send_ahead(Node& node, std::uint64_t number, std::uint64_t size);
  Draft make_draft(const sys::Path& path, const Place& place, const Snapshot& content,
                   pid_t thread);
  void check_class(Handle& handle);
  undo::Entry entry_of(Node& node, int file);
  void stamp(Node& node, int file, bool closes);
  void truncate(Node& node, int file);
  void put(Node& node);
  void note_own_key(const Handle& handle);
  void note_index(const Handle& handle);

  Gate& gate_;
  Nodes& nodes_;
  Resolver& resolver_;
  const Connection& connection_;
  undo::Recorder& recorder_;
  Activity& activity_;
  std::function<void()> catch_up_;
  bool unstamped_ = false;
  Locks locks_;
  GuestLocks guest_locks_;
  std::unordered_map<std::uint64_t, Handle> handles_;
  std::uint64_t last_number_ = 0;
  std::pair<std::uint64_t, pid_t> last_stale_;  ///< A node, and who was sent away from it.
  std::unique_ptr<char[]> buffer_;
};

}  // namespace devbox::workspace::view
