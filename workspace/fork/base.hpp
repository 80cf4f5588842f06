#pragma once

#include <map>
#include <string>
#include <vector>

#include "workspace/fork/subtree.hpp"

namespace devbox::workspace::fork {

/// How a path stood on the host when the fork last saw it.
struct Seen {
  mode_t mode() const;

  std::string stamp;
  std::string digest;  ///< If known, it tells a file that was only touched from one that changed.
};

/// The host's side of a layer, as the fork knows it. What it lacks was not there.
class Base {
 public:
  /// A missing file is an empty base.
  explicit Base(sys::Path file);

  /// Null if the path was not there.
  const Seen* find(const std::string& path) const;
  /// The directories that have the files of a repository, the inner ones first.
  std::vector<std::string> git_directories() const;

  /// Before a run: notes every path of `host` that the run can see. For those that `upper` hides
  /// from it, the earlier notes stay.
  void renew(const Subtree& host, const Subtree& upper);
  /// Adds the digest of a file, unless the host has changed it. Returns how many bytes it read.
  std::uint64_t add_digest(const Subtree& host, const std::string& path);
  /// The host has been given this path's change: only what the fork does next counts.
  void note_applied(const Subtree& host, const Subtree& upper, const std::string& path);
  void save() const;

 private:
  using Notes = std::map<std::string, Seen>;

  void renew(const Subtree& host, const Subtree& upper, const std::string& directory,
             const Listing& ours, Notes& earlier);

  sys::Path file_;
  Notes notes_;
};

/// Equal for two files or links that say the same. Empty for other kinds, and for large files.
std::string digest_of(const Subtree& tree, const std::string& path, const Node& node);
std::string digest_of(const std::string& path, std::string_view content);

}  // namespace devbox::workspace::fork
