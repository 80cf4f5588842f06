#pragma once

#include <string>
#include <vector>

#include "config/locations.hpp"
#include "sandbox/files/plan.hpp"
#include "sandbox/fork/changes.hpp"

namespace devbox::cli {

/// A fork beside the host, with the changes that may not reach it marked.
class ForkReview {
 public:
  using Change = sandbox::fork::Change;
  using Comparison = sandbox::fork::Comparison;

  /// `locations` must outlive it.
  ForkReview(const config::Locations& locations, const sandbox::fork::Fork& fork);

  /// The change's path for people: from the project's root, or from `~`. Not yet made printable.
  std::string label(const Comparison& layer, const Change& change) const;

  sandbox::FilePlan plan;  ///< Of a run in the project. Empty unless the fork holds that.
  std::vector<Comparison> layers;

 private:
  const config::Locations& locations_;
};

/// The first of `words`, or the name of the project's only fork.
std::string chosen_fork(const config::Locations& locations, const std::vector<std::string>& words);

/// Why the change will not be applied whole. Empty if it will.
std::string block_of(const sandbox::fork::Change& change);

/// Whether `changes[at]` is a directory that comes or goes with something in it, and so needs no
/// line of its own.
bool is_implied(const std::vector<sandbox::fork::Change>& changes, std::size_t at);

/// "1 change", "2 changes".
std::string counted(std::size_t count, std::string_view noun);

/// `words` is the fork's name and then paths, and may be empty.
int show_fork(const std::vector<std::string>& words, bool names_only);
int apply_fork(const std::vector<std::string>& words, bool skip_conflicts);

}  // namespace devbox::cli
