#pragma once

#include "sandbox/guard/site.hpp"
#include "sandbox/guard/snapshot.hpp"

namespace devbox::sandbox {

/// Claude Code's `settings.local.json`, where it saves the user's answers. The host's file can run
/// programs, so the sandbox gets a copy that lasts between runs.
class LocalSettings {
 public:
  /// Stands on the host while a run needs a file to mount the copy on.
  static constexpr std::string_view placeholder = "{  }\n";

  /// Puts the placeholder there if an earlier run left a copy.
  explicit LocalSettings(Site& site);

  const sys::Path& path() const { return path_; }
  bool is(const sys::Path& path) const { return active_ && path == path_; }
  /// Mounts the copy, which starts as `host` less its secrets.
  void cover(const Snapshot& host);
  /// Makes the sandbox's new file the copy, and leaves the placeholder.
  void adopt(const Snapshot& made);
  /// Removes the placeholder, unless another run needs it.
  void finish();

 private:
  Site& site_;
  bool active_;
  sys::Path path_;
  sys::Path copy_;
  sys::Descriptor lock_;
};

}  // namespace devbox::sandbox
