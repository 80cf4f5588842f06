#pragma once

#include "workspace/gate/held.hpp"
#include "workspace/gate/journal.hpp"

namespace devbox::workspace {

/// The held changes as they were when the user read a diff. A live sandbox could otherwise show one
/// version and have another accepted.
class SeenChanges {
 public:
  /// `state` is the project's state directory.
  explicit SeenChanges(const sys::Path& state) : journal_(state / "seen", "devbox seen 1") {}

  /// The user is shown `change`.
  void note(const std::string& profile, const Change& change);
  /// It is there while the user is shown others. A version that was shown before still counts.
  void note_unseen(const std::string& profile, const Change& change);
  /// It is accepted or dropped.
  void forget(const std::string& profile, const Change& change);

  /// Whether it differs from what was there at the last diff, or its run has added it since.
  bool has_changed(const std::string& profile, const Change& change) const;

 private:
  /// Empty if there is none.
  std::string version_of(const std::string& profile, const Change& change) const;

  Journal journal_;  ///< A digest for each profile and path, and a mark for each run.
};

}  // namespace devbox::workspace
