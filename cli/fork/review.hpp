#pragma once

#include <string>
#include <vector>

#include "config/locations.hpp"
#include "runtime/files/gate_services.hpp"
#include "workspace/fork/changes.hpp"
#include "workspace/gate/gate.hpp"

namespace devbox::cli {

/// A fork beside the host, with the changes that may not reach it marked.
class ForkReview {
 public:
  using Change = workspace::fork::Change;
  using Comparison = workspace::fork::Comparison;

  /// `locations` must outlive it.
  ForkReview(const config::Locations& locations, const workspace::fork::Fork& fork);

  /// The change's path for people: from the project's root, or from `~`. Not yet made printable.
  std::string label(const Comparison& layer, const Change& change) const;

  workspace::Gate& gate() { return *gate_; }

  std::vector<Comparison> layers;

 private:
  const config::Locations& locations_;
  runtime::ReviewPlan review_;
  std::optional<workspace::Gate> gate_;
};

/// The first of `words`, or the name of the project's only fork.
std::string chosen_fork(const config::Locations& locations, const std::vector<std::string>& words);

/// Why the change will not be applied whole. Empty if it will.
std::string block_of(const workspace::fork::Change& change);

/// Whether `changes[at]` is a directory that comes or goes with something in it, and so needs no
/// line of its own.
bool is_implied(const std::vector<workspace::fork::Change>& changes, std::size_t at);

/// "1 change", "2 changes".
std::string counted(std::size_t count, std::string_view noun);

/// `words` is the fork's name and then paths, and may be empty.
int show_fork(const std::vector<std::string>& words, bool names_only);
int apply_fork(const std::vector<std::string>& words, bool skip_conflicts);

}  // namespace devbox::cli
