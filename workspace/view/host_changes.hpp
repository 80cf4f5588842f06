#pragma once

#include <deque>

#include "workspace/view/notifier.hpp"
#include "workspace/view/resolver.hpp"

namespace devbox::workspace::view {

/// Brings what the host and other runs do into the sandbox: the kernel forgets what is stale,
/// watchers inside get their events, and the gate learns of new secrets and guarded files.
class HostChanges {
 public:
  /// All must outlive it.
  HostChanges(Gate& gate, Nodes& nodes, Resolver& resolver, Watcher& watcher, Notifier& notifier,
              undo::Recorder& recorder);

  /// Takes note of all that has happened so far.
  void catch_up();
  /// Whether anything has, since the last call.
  bool take_news() { return std::exchange(news_, false); }

  /// Is to watch a directory that the sandbox may never look into, for the secrets that come there.
  void watch_later(const sys::Path& directory, bool with_those_below = true);
  bool has_work() const { return !waiting_.empty(); }
  /// Does a little of that.
  void work();
  /// Looks into the directories that the host has just made or moved, as far as that is quick.
  void visit_arrivals();

  /// Answers a request that is part of a replay. False if it is an ordinary one.
  bool answer(const Replay& change, Request request, const Connection& connection);

 private:
  void handle(const Watcher::Event& event);
  void on_entry(Node& parent, std::string_view name, bool renames, bool writes);
  void on_content(Node& node, bool writes);
  void on_directory(Node& node);
  void replay(Replay::Kind kind, Node& parent, std::string_view name, mode_t type,
              std::uint64_t removed = 0);
  void on_held(const std::string& file);
  void start_over();
  void watch(const sys::Path& directory);
  /// Watches `directory`, and returns those in it.
  std::vector<sys::Path> watch_ahead(const sys::Path& directory, bool lists);

  Gate& gate_;
  Nodes& nodes_;
  Resolver& resolver_;
  Watcher& watcher_;
  Notifier& notifier_;
  undo::Recorder& recorder_;
  std::string held_watch_;
  std::deque<std::pair<sys::Path, bool>> waiting_;
  std::deque<sys::Path> arrivals_;
  bool news_ = false;
  std::size_t watched_ahead_ = 0;
  std::uint64_t ghost_ = 0;  ///< The node that the removal under way was given.
};

}  // namespace devbox::workspace::view
