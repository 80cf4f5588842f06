#pragma once

#include <map>
#include <optional>
#include <vector>

#include "workspace/gate/snapshot.hpp"

namespace devbox::workspace::direct {

/// The guarded files as a run found them. It is on disk until the run's sweep is done, so that the
/// next launch can do that for one that was killed.
struct Ledger {
  std::string encode() const;
  /// Nothing for a damaged one, or one of a later version.
  static std::optional<Ledger> decode(std::string_view bytes);

  std::chrono::nanoseconds started{};
  std::vector<sys::Path> trees;  ///< That the sandbox can write.
  std::map<sys::Path, Snapshot> files;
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
