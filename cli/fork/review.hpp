#pragma once

#include <string>
#include <vector>

#include "config/locations.hpp"
#include "runtime/files/gate_services.hpp"
#include "workspace/fork/repository_merge.hpp"
#include "workspace/gate/gate.hpp"

namespace devbox::cli {

/// A fork beside the host, with the changes that may not reach it marked.
class ForkReview {
 public:
  /// To apply `files` leaves out the fork's commits.
  enum class Purpose { preview, all, files };
  using Change = workspace::fork::Change;
  using Comparison = workspace::fork::Comparison;

  /// `locations` must outlive it.
  ForkReview(const config::Locations& locations, const workspace::fork::Fork& fork,
             Purpose purpose);

  /// The change's path for people: from the project's root, or from `~`. Not yet made printable.
  std::string label(const Comparison& layer, const Change& change) const;

  workspace::Gate& gate() { return *gate_; }

  std::vector<Comparison> layers;
  std::vector<workspace::fork::RepositoryMerge> repositories;

 private:
  const config::Locations& locations_;
  runtime::ReviewPlan review_;
  std::optional<workspace::Gate> gate_;
};

/// Paths as typed in the current directory, or as the diff names them.
class PathFilter {
 public:
  /// `words` is the fork's name and then the paths. `locations` must outlive it.
  PathFilter(const config::Locations& locations, const std::vector<std::string>& words);

  /// Where the sandbox had the change.
  sys::Path place_of(const ForkReview::Comparison& layer, const ForkReview::Change& change) const;
  /// Without paths, it admits all.
  bool admits(const ForkReview::Comparison& layer, const ForkReview::Change& change) const;

  std::vector<sys::Path> paths;

 private:
  const config::Locations& locations_;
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
