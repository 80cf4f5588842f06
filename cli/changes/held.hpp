#pragma once

#include <list>

#include "runtime/files/gate_services.hpp"
#include "workspace/gate/accept.hpp"
#include "workspace/gate/diff.hpp"
#include "workspace/gate/seen.hpp"

namespace devbox::cli {

/// Which changes the user means. An empty field is no restriction.
struct ChangeFilter {
  std::string run;  ///< Either end of its id.
  std::string profile;
  std::vector<sys::Path> paths;  ///< Absolute. A directory stands for all below it.
};

/// The held changes of a project as they are now, for the user to decide.
class HeldReview {
 public:
  struct Item {
    const sys::Path& path() const { return proposal.change().path; }
    /// "added", "changed" or "removed".
    const char* kind() const;

    std::string name;  ///< The path, as short as it can be named.
    std::string profile;
    workspace::Gate& gate;
    const workspace::MakeStandIn& stand_in;
    workspace::Proposal proposal;
  };

  HeldReview(config::Locations locations, ChangeFilter filter);

  /// The files of a directory come before it.
  std::list<Item>& items() { return items_; }

  /// A unified diff, made printable. Empty for a directory.
  static std::string patch(const Item& item, const workspace::Differ& differ);
  /// Takes note that the user is shown these items, and none of the other changes.
  void mark_seen();
  /// Makes the change on the host, and returns what to tell the user besides. Throws if the sandbox
  /// has written it since it was shown, and for a conflict unless the filter names that very path.
  std::vector<std::string> accept(Item& item);
  void drop(Item& item);

 private:
  void add(const std::string& profile);

  config::Locations locations_;
  ChangeFilter filter_;
  workspace::SeenChanges seen_;
  std::list<runtime::ReviewPlan> plans_;
  std::list<workspace::Gate> gates_;
  std::list<Item> items_;
};

}  // namespace devbox::cli
