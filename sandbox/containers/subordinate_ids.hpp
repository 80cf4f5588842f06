#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "sys/file.hpp"

namespace devbox::sandbox::containers {

struct IdRange {
  bool operator==(const IdRange&) const = default;

  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

/// The largest range that `file`, in the format of /etc/subuid, gives to the user.
std::optional<IdRange> largest_range(std::string_view file, std::string_view name, uid_t user);

/// The further users and groups that the administrator lets this user be.
class SubordinateIds {
 public:
  /// Nothing without ranges, or without newuidmap and newgidmap outside `writable`.
  static std::optional<SubordinateIds> find(std::span<const sys::Path> writable);
  /// What to tell a user for whom there are none.
  static constexpr const char* remedy =
      "install newuidmap (the package uidmap or shadow-utils), and: sudo usermod --add-subuids "
      "100000-165535 --add-subgids 100000-165535 $USER";

  /// Tells these ranges from others, as a file's name.
  std::string name() const;
  std::uint32_t users() const { return users_.count; }

  /// Gives the new user namespace of `process` the user as root, and the ranges from 1 on.
  void map(pid_t process) const;
  /// A new user namespace with that map. Whoever joins it may do anything to the files of those
  /// ids. It forks.
  sys::Descriptor make_namespace() const;

 private:
  IdRange users_;
  IdRange groups_;
  sys::Path newuidmap_;
  sys::Path newgidmap_;
};

}  // namespace devbox::sandbox::containers
