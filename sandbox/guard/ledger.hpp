#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "sandbox/guard/survey.hpp"

namespace devbox::sandbox {

/// A guarded file, as the host may have it.
struct Kept {
  Role role = Role::program;
  sys::Path git_directory;
  Snapshot accepted;
  /// The sandbox can write it, so each change is judged. Otherwise a mount keeps it.
  bool loose = true;
  bool from_launch = false;
  bool tracked = false;
};

/// All that it takes to tell what a sandbox has planted. It is on disk while a run lasts, for runs
/// that start meanwhile and for the next one if this is cut short.
struct Ledger {
  std::string encode() const;
  /// Nothing for a damaged one.
  static std::optional<Ledger> decode(std::string_view bytes);

  std::chrono::nanoseconds started{};
  std::vector<sys::Path> trees;
  /// The sandbox has made a user namespace. From one, it can rename and remove mount points.
  bool nested = false;
  std::map<sys::Path, Kept> files;
};

/// The ledgers of one project's runs.
class Ledgers {
 public:
  Ledgers(const sys::Path& directory, const std::string& run);

  struct Other {
    sys::Path file;
    Ledger ledger;
    bool running;
    sys::Descriptor claim;  ///< Held on one that was cut short, so that one run finishes it.
  };
  std::vector<Other> others() const;

  using Test = std::function<bool(const Ledger&)>;
  /// Whether another run, of any project, has yet to answer for `path` and passes `test`.
  bool any_other(const sys::Path& path, const Test& test) const;

  void save(const Ledger& ledger);
  /// Removes the ledger at `file`, or this run's.
  void discard(const sys::Path& file = {}) const;

 private:
  sys::Path file_;
  sys::Descriptor lock_;
  std::string saved_;
};

}  // namespace devbox::sandbox
