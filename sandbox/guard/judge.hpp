#pragma once

#include <optional>
#include <set>
#include <string>

#include "sandbox/guard/ledger.hpp"

namespace devbox::sandbox {

bool is_policy(const sys::Path& path);

/// Decides about guarded files that the sandbox may have written.
class Judge {
 public:
  /// What `ledger` holds now counts as known from then on.
  Judge(const Site& site, const Ledger& ledger);

  /// Counts what the host has written as known.
  void learn(Role role, const Snapshot& file);

  /// Nothing if `found` may stay at `path`. Otherwise what is to stand there instead, which may
  /// be no file. Some risks arise only once the sandbox is gone, and are judged if `last`.
  std::optional<Snapshot> replacement(const sys::Path& path, const Kept& kept,
                                      const Snapshot& found, bool last) const;

  /// Whether `found` is a `.devbox.json` that the user has trusted, or has saved a deny into. Only
  /// the host can record either, and `devbox allow` and `deny` do so before they write.
  bool is_users_policy(const sys::Path& path, const Kept& kept, const Snapshot& found) const;

 private:
  bool is_known(const sys::Path& path, const Snapshot& found) const;
  bool is_sound_pointer(const sys::Path& path, const Snapshot& found) const;
  std::optional<std::string> vetted_config(const Kept& kept, const Snapshot& found,
                                           bool last) const;

  const Site& site_;
  std::chrono::nanoseconds started_;
  std::set<std::string> known_;
};

}  // namespace devbox::sandbox
