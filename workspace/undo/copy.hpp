#pragma once

#include <cstdint>

#include "sys/descriptor.hpp"

/// They return false, or no descriptor, with errno set on failure.
namespace devbox::workspace::undo {

/// Opens the user's regular file behind the descriptor `place` for reading, whatever its mode.
sys::Descriptor open_to_read(int place);

/// Copies the bytes from `start` to `end` to the same place in a file that ends before `start`.
/// Holes stay holes, and a file system that can share the blocks does.
bool copy_bytes(int from, int to, std::uint64_t start, std::uint64_t end);

/// Those that the target does not take are left out.
void copy_extended_attributes(int from, int to);

bool starts_alike(int first, int second, std::uint64_t size);

}  // namespace devbox::workspace::undo
