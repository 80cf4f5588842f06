#pragma once

#include <chrono>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "workspace/git/repository.hpp"

namespace devbox::workspace::git {

/// Whether `content` is the blob with this id, also as git checks it out with `eol=crlf`.
bool is_blob(std::string_view id, std::string_view content);

/// The objects that a repository had before a given time. It goes by the names and change times of
/// object files, which a sandbox cannot set back.
class OldObjects {
 public:
  OldObjects(const Repository& repository, std::chrono::nanoseconds time);

  /// git touches a loose object when it is asked to store the same content again. This makes those
  /// that are untouched so far count from now on.
  void note_loose();
  /// Also where `content` is the blob as git checks it out with `eol=crlf` or `core.autocrlf`.
  bool has_blob(std::string_view content) const;

 private:
  bool has_exactly(std::string_view content) const;

  sys::Path directory_;
  std::chrono::nanoseconds time_;
  std::vector<sys::Descriptor> packs_;
  std::set<std::string> loose_;
};

}  // namespace devbox::workspace::git
