#pragma once

#include <map>
#include <optional>
#include <vector>

#include "workspace/gate/snapshot.hpp"
#include "workspace/plan.hpp"

namespace devbox::workspace::direct {

/// The guarded files as a run found them. It is on disk until the run's sweep is done, so that the
/// next launch can do that for one that was killed.
struct Ledger {
  std::string encode() const;
  /// Nothing for a damaged one, or one of a later version.
  static std::optional<Ledger> decode(std::string_view bytes);

  /// Those of the runs under way, in any project, that can write where `plan` can.
  static std::vector<Ledger> of_other_runs(const Plan& plan);

  bool is_writable(const sys::Path& path) const;

  std::chrono::nanoseconds started{};
  std::string profile;
  std::vector<Grant> grants;
  std::map<sys::Path, Snapshot> files;
  /// Where each file and directory with a mask was, by its identity.
  std::map<std::string, sys::Path> masked;
  /// The sorted keys of the git objects in the writable grants. Versions 1 and 2 have none.
  std::optional<std::string> objects;
  /// Version 1 guarded fewer names, and has no profile, masks or read-only grants.
  bool partial = false;
};

/// The place of a run's ledger, and the lock that says that someone sees to it.
struct LedgerFile {
  /// Throws if it cannot be locked.
  static LedgerFile create(const sys::Path& state, const std::string& run);
  /// Those whose runs have ended, locked.
  static std::vector<LedgerFile> abandoned(const sys::Path& state);

  void remove() const;

  sys::Path path;
  sys::Descriptor lock;
};

}  // namespace devbox::workspace::direct
