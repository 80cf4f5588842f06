#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>

namespace devbox::workspace {

/// statx(2) that follows no link. With an empty `name`, of the descriptor itself.
bool look(int directory, const char* name, struct statx& status);

/// Tells one file of the host from all others, even one that got its inode number.
std::uint64_t key_of(const struct statx& status);

dev_t device_of(const struct statx& status);

/// Whether nothing but this descriptor has the file open or mapped. False if that cannot be told.
bool is_alone(int file);

/// The path by which to reach an open descriptor again.
std::string descriptor_path(int fd);

}  // namespace devbox::workspace
