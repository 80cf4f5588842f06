#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "sys/descriptor.hpp"

namespace devbox::sys {

using Path = std::filesystem::path;

/// Whether symbolic links may be followed. Refuse them wherever a sandbox or a clone can write.
enum class Links { follow, refuse };

/// openat(2) with close-on-exec and non-blocking set, so that a FIFO cannot hang the caller.
/// `Links::refuse` covers every component. An empty descriptor, with errno set, on failure.
Descriptor open_at(int directory, const Path& path, int flags, Links links, mode_t mode = 0);

/// The content of a regular file, or nothing if there is none at `path`. Throws for any other
/// failure, for other kinds of file, and past `limit` bytes.
std::optional<std::string> read_file(const Path& path, std::size_t limit, Links links);

/// Replaces `path` in one step, so that readers and crashes see the old or the new content. A link
/// at `path` itself is replaced; `links` applies to the directories above it.
void replace_file(const Path& path, std::string_view content, mode_t mode, Links links);

/// The same for content that `write` streams to a descriptor. If that throws, nothing changes.
void replace_file(const Path& path, const std::function<void(int)>& write, mode_t mode,
                  Links links);

/// Creates `path` and its missing parents with mode 0700.
void make_private_directories(const Path& path);

/// Whether `inner` is `outer` or lies below it. Both are absolute and normal; nothing is resolved.
bool is_within(const Path& inner, const Path& outer);

}  // namespace devbox::sys
