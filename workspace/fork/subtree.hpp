#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "sys/file.hpp"

namespace devbox::workspace::fork {

/// What one name stands for. Times are in nanoseconds.
struct Node {
  explicit operator bool() const { return mode != 0; }
  bool is_directory() const { return S_ISDIR(mode); }
  bool is_file() const { return S_ISREG(mode); }
  bool is_link() const { return S_ISLNK(mode); }
  /// Without the set-id and sticky bits, which never leave a fork.
  mode_t permissions() const { return mode & ACCESSPERMS; }
  /// Differs after any change to the file. A directory's covers its mode alone.
  std::string stamp() const;

  mode_t mode = 0;  ///< Zero if nothing is there.
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::int64_t modified = 0;
  std::int64_t changed = 0;
  bool whiteout = false;  ///< In an overlay's upper directory, it marks a deletion.
};

using Listing = std::map<std::string, Node>;

/// A directory in which a sandbox may have left anything, or may still be at work. No link in it
/// is followed and nothing blocks. Paths are relative, and the empty one is the root.
class Subtree {
 public:
  /// A root that does not exist is an empty tree.
  explicit Subtree(sys::Path root);

  sys::Path name(const std::string& path) const { return root_ / path; }

  /// An empty descriptor, with errno set, on failure.
  sys::Descriptor open(const std::string& path, int flags) const;
  /// Throws unless it is a regular file.
  sys::Descriptor open_file(const std::string& path) const;
  /// For use with `leaf_of(path)`. Throws.
  sys::Descriptor open_parent(const std::string& path) const;

  Node at(const std::string& path) const;
  /// Empty if no directory is there. Throws if it cannot be read.
  Listing list(const std::string& path) const;
  /// The bytes of a file or the text of a link. Nothing past `limit`, or for any other kind.
  std::optional<std::string> content(const std::string& path, const Node& node,
                                     std::size_t limit) const;
  /// Whether this directory of an overlay's upper layer hides the one below it.
  bool is_opaque(const std::string& path) const;

 private:
  sys::Path root_;
  sys::Descriptor directory_;
};

std::string join(const std::string& directory, const std::string& name);
std::string parent_of(const std::string& path);
std::string leaf_of(const std::string& path);
/// Whether `inner` is `outer` or lies below it.
bool is_within(const std::string& inner, const std::string& outer);

/// Makes `directory` and those above it in `root`, with the modes that they have in `model`.
void make_directories_like(const Subtree& model, const sys::Path& root,
                           const std::string& directory);
/// Writes a new file in a directory that only devbox writes.
void write_new_file(const sys::Path& path, std::string_view content, mode_t mode);

/// The name under which `apply` writes a file before it takes its place. Listings leave it out.
inline constexpr const char* draft_name = ".devbox-apply.tmp";

}  // namespace devbox::workspace::fork
