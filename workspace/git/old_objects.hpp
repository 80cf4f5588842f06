#pragma once

#include <chrono>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "workspace/git/added_objects.hpp"
#include "workspace/git/repository.hpp"

namespace devbox::workspace::git {

/// Whether `content` is the blob with this id, also as git checks it out with `eol=crlf`.
bool is_blob(std::string_view id, std::string_view content);

/// The objects that a repository had before a given time. It goes by the names and change times of
/// object files, which a sandbox cannot set back.
class OldObjects {
 public:
  /// `added` must outlive it.
  OldObjects(const Repository& repository, std::chrono::nanoseconds time, AddedObjects* added);

  /// git touches a loose object when it is asked to store the same content again. This makes those
  /// that are untouched so far count from now on.
  void note_loose();
  /// Whether it is one of them, and no sandbox added it. Also where `content` is the blob as git
  /// checks it out with `eol=crlf` or `core.autocrlf`.
  bool has_blob(std::string_view content) const;

  // These go by what is stored, whoever added it.
  bool stores_blob(std::string_view content) const;
  /// The object that a loose one at `path` would be.
  bool stores_loose(const sys::Path& path) const;
  /// The packed objects, and the loose ones that `note_loose` has found.
  void for_each(const KeyVisitor& visit) const;

 private:
  bool has_exactly(std::string_view content, bool from_anyone) const;
  bool stores(const std::vector<unsigned char>& id) const;
  bool is_trusted(const sys::Descriptor& index) const;

  sys::Path directory_;
  std::chrono::nanoseconds time_;
  AddedObjects* added_;
  std::vector<sys::Descriptor> packs_;
  std::set<std::string> loose_;
};

}  // namespace devbox::workspace::git
