#pragma once

#include <dirent.h>

#include <functional>
#include <string_view>

#include "sys/file.hpp"

namespace devbox::workspace {

struct DirectoryEntry {
  std::string_view name;  ///< A NUL follows it.
  unsigned char type;     ///< `DT_REG` and so on.
  ino_t inode;
};

/// Opens a directory to list it, through no link. Empty, with errno set, on failure.
sys::Descriptor open_listing(int base, const sys::Path& path);

/// The same whatever its mode: git can pass through a directory that cannot be listed.
sys::Descriptor force_listing(const sys::Path& path);

/// Visits all but `.` and `..` of a directory that was just opened. False, with errno set, if it
/// could not read them all.
bool for_each_entry(int directory, const std::function<void(const DirectoryEntry&)>& visit);

}  // namespace devbox::workspace
