#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "sys/file.hpp"

/// Which objects a file gives a repository, by its name or as a pack's index.
namespace devbox::workspace::git {

/// Bytes 1 to 16 of an object's id. Byte 0 is in the name of a loose object's directory, and that
/// can be renamed.
using ObjectKey = std::array<unsigned char, 16>;
using KeyVisitor = std::function<void(const ObjectKey&)>;

ObjectKey key_of_id(const unsigned char* id);
/// Nothing unless a loose object could have this file name.
std::optional<ObjectKey> key_of_loose(std::string_view name);
inline bool is_index_name(std::string_view name) { return name.ends_with(".idx"); }
inline bool is_object_name(std::string_view name) {
  return is_index_name(name) || key_of_loose(name);
}

/// A pack's index of version 1 or 2 (gitformat-pack(5)). Any other file has no objects.
class PackIndex {
 public:
  /// `file` must outlive it.
  explicit PackIndex(int file);

  bool holds(const std::vector<unsigned char>& id) const;
  /// Throws `std::system_error` if there are too many to read, or the read fails.
  void for_each(const KeyVisitor& visit) const;

 private:
  int file_;
  off_t start_ = 0;
  off_t stride_ = 0;
  off_t count_ = 0;
  std::size_t id_size_ = 0;
};

/// Visits the keys of the loose object or the index at `path`, which is reached through no link.
void for_each_key(const sys::Path& path, const KeyVisitor& visit);
void sort_keys(std::vector<ObjectKey>& keys);
std::string_view bytes_of_keys(const std::vector<ObjectKey>& keys);
/// Leaves out a part of a key at the end.
std::vector<ObjectKey> keys_of_bytes(std::string_view bytes);

}  // namespace devbox::workspace::git
