#pragma once

#include <cstdint>
#include <string_view>

namespace devbox::workspace::view {

/// Writes the bytes in which `data` differs from `before`, which is as long, at `offset`. It
/// touches no other byte, since anyone may be writing those at this moment. False, with errno set,
/// on failure.
bool write_changed_bytes(int file, std::uint64_t offset, std::string_view data,
                         std::string_view before);

}  // namespace devbox::workspace::view
