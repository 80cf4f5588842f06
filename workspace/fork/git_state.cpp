#include "workspace/fork/git_state.hpp"

#include <climits>
#include <map>

#include "workspace/git/repository.hpp"

namespace devbox::workspace::fork {
namespace {

class Ties {
 public:
  explicit Ties(Comparison& comparison) : host_(comparison.host) {
    for (Change& change : comparison.changes) changes_.emplace(change.path, &change);
  }

  void follow(const std::string& conflict) {
    const std::string directory = parent_of(conflict);
    const std::string leaf = leaf_of(conflict);
    if (const auto at = ('/' + conflict).rfind("/logs/refs/"); at != std::string::npos) {
      // A branch that the host has moved and packed shows no conflict of its own.
      const std::string above = conflict.substr(0, at);
      if (host_.at(above + "HEAD")) hold(above + conflict.substr(at + 5), conflict);
    }
    if (leaf != "packed-refs" && leaf != "HEAD" && leaf != "index") return;
    // The log of HEAD has its name too.
    if (!host_.at(join(directory, "HEAD")) || leaf_of(directory) == "logs") return;
    hold(join(directory, "HEAD"), conflict);
    hold(join(directory, "index"), conflict);
    hold(current_branch(directory), conflict);
    if (leaf == "packed-refs") keep_loose_refs(join(directory, "refs/"), conflict);
  }

 private:
  void hold(const std::string& path, const std::string& conflict) {
    const auto found = changes_.find(path);
    if (found == changes_.end() || found->second->is_blocked()) return;
    found->second->objection = "it goes with the host's " + conflict;
  }

  /// Packing deletes them, and the host's pack lacks them or has older values.
  void keep_loose_refs(const std::string& refs, const std::string& conflict) {
    for (auto at = changes_.lower_bound(refs); at != changes_.end() && at->first.starts_with(refs);
         ++at) {
      if (at->second->is_deletion()) hold(at->first, conflict);
    }
  }

  /// The file of the branch that the host has checked out, or an empty path.
  std::string current_branch(const std::string& directory) const {
    constexpr std::string_view symbolic = "ref: ";
    const std::string head = join(directory, "HEAD");
    const std::string text = host_.content(head, host_.at(head), PATH_MAX).value_or("");
    if (!text.starts_with(symbolic)) return {};
    const bool linked = bool(host_.at(join(directory, "commondir")));
    return join(linked ? parent_of(parent_of(directory)) : directory,
                std::string(git::pointer_text(text).substr(symbolic.size())));
  }

  const Subtree& host_;
  std::map<std::string, Change*> changes_;
};

}  // namespace

void keep_git_consistent(Comparison& comparison) {
  if (!comparison.layer.is_project()) return;
  std::optional<Ties> ties;
  for (const Change& change : comparison.changes) {
    if (!change.conflict || change.ours.is_directory() || change.theirs.is_directory()) continue;
    if (!ties) ties.emplace(comparison);
    ties->follow(change.path);
  }
}

}  // namespace devbox::workspace::fork
