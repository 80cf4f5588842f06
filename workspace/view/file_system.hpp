#pragma once

#include "workspace/view/attributes.hpp"
#include "workspace/view/databases.hpp"
#include "workspace/view/directories.hpp"
#include "workspace/view/host_changes.hpp"
#include "workspace/view/mount.hpp"
#include "workspace/view/workers.hpp"

namespace devbox::workspace::view {

/// Has the host's file with this inode mounted over its name in the view. It may take its time, and
/// is called on another thread.
using BindNatively = std::function<void(const sys::Path&, ino_t)>;

/// What the view tells devbox.
struct Reports {
  Activity::Send on_events;
  /// As `undo::Recorder::Hooks::on_loss`, for the first few.
  std::function<void(std::string_view path, int error)> on_loss;
};

/// Answers the kernel's requests, one at a time. Its threads last as long as the process.
class FileSystem {
 public:
  /// `gate` must outlive it. It starts no thread yet.
  FileSystem(Gate& gate, Mounted mounted, BindNatively bind, AskLockKind lock_kind, Reports reports,
             std::chrono::nanoseconds launch);

  Connection& connection() { return connection_; }
  Watcher& watcher() { return watcher_; }
  Notifier& notifier() { return notifier_; }
  HostChanges& host_changes() { return host_changes_; }

  /// Until then, whatever reads or changes a file is postponed: a link that the survey has not seen
  /// can make any file a secret.
  void set_surveyed() { surveyed_ = true; }

  /// Throws `Postponed`, and any failure that is not the request's own.
  void serve(Request request);
  void tidy() { nodes_.tidy(); }
  /// Whether `checkpoint` has anything to do.
  bool has_news() const {
    return files_.has_unstamped() || recorder_.has_news() || activity_.has_news();
  }
  /// Brings the undo record and devbox's log up to date.
  void checkpoint();
  /// The sandbox has ended. Hands what is still being written to the gate.
  Summary finish();

 private:
  void dispatch(Request& request);
  void change_names(Request& request);
  void use_handle(Request& request);
  void use_extended_attributes(Request& request);
  void open(Request& request, Node& node);
  void set_attributes(Request& request, Node& node);
  void lock(Request& request);
  void await_write_back(Node& node, std::uint64_t unique);
  void synchronise(const Request& request, int file, bool data_only);
  void copy(Request& request);
  void bound_cache();
  void bound_mapped_pages();
  undo::Recorder::Hooks recorder_hooks();

  Gate& gate_;
  Connection connection_;
  Watcher watcher_;
  Notifier notifier_;
  Reports reports_;
  std::size_t losses_ = 0;
  Activity activity_;
  undo::Scope scope_;
  undo::Recorder recorder_;
  Nodes nodes_;
  Resolver resolver_;
  HostChanges host_changes_;
  Files files_;
  Attributes attributes_;
  Listings listings_;
  Directories directories_;
  Databases databases_;
  Workers workers_;
  BindNatively bind_;
  AskLockKind lock_kind_;
  sys::Descriptor turn_;  ///< The project's runs lock it, one at a time, to change names.
  bool surveyed_ = false;
  bool dropping_pages_ = false;
  std::size_t most_nodes_ = config::limits::cached_names;
};

}  // namespace devbox::workspace::view
