#include "workspace/git/index_entries.hpp"

#include <cstdint>

namespace devbox::workspace::git {
namespace {

// All from gitformat-index(5).
constexpr std::size_t header_bytes = 12;
constexpr std::size_t status_bytes = 40;
constexpr std::size_t mode_offset = 24;
constexpr std::uint32_t extended_flag = 0x4000;

std::uint32_t number_in(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<unsigned char>(byte);
  return number;
}

/// The size of the entry that `rest` starts with. Zero if it is cut short.
std::size_t entry_bytes(std::string_view rest, std::uint32_t version, std::size_t id_bytes) {
  std::size_t at = status_bytes + id_bytes + 2;
  if (at > rest.size()) return 0;
  if ((number_in(rest.substr(at - 2, 2)) & extended_flag) != 0) at += 2;
  // How much of the previous name to take off, in seven bits a byte.
  for (bool goes_on = version == 4; goes_on && at < rest.size(); ++at)
    goes_on = (rest[at] & 0x80) != 0;
  const std::size_t end = rest.find('\0', at);
  if (end == rest.npos) return 0;
  const std::size_t size = version == 4 ? end + 1 : (end + 8) / 8 * 8;
  return size <= rest.size() ? size : 0;
}

/// Whether `rest` is a checksum after extensions that git may pass over.
bool ends_plainly(std::string_view rest, std::size_t id_bytes) {
  while (rest.size() >= id_bytes + 8 && rest[0] >= 'A' && rest[0] <= 'Z') {
    const std::size_t size = std::size_t{8} + number_in(rest.substr(4, 4));
    if (size > rest.size()) return false;
    rest.remove_prefix(size);
  }
  return rest.size() == id_bytes;
}

bool list_alike(std::string_view first, std::string_view second, std::size_t id_bytes) {
  const std::uint32_t version = number_in(first.substr(4, 4));
  std::size_t at = header_bytes;
  const auto agree = [&](std::size_t from, std::size_t to) {
    return first.substr(at + from, to - from) == second.substr(at + from, to - from);
  };
  for (std::uint32_t left = number_in(first.substr(8, 4)); left > 0; --left) {
    const std::size_t size = entry_bytes(first.substr(at), version, id_bytes);
    if (size == 0 || at + size > second.size() || !agree(mode_offset, mode_offset + 4) ||
        !agree(status_bytes, size))
      return false;
    at += size;
  }
  return ends_plainly(first.substr(at), id_bytes) && ends_plainly(second.substr(at), id_bytes);
}

}  // namespace

bool is_refresh_of(std::string_view later, std::string_view earlier) {
  // The file does not say whether its ids are SHA-1 or SHA-256.
  return earlier.size() > header_bytes && earlier.starts_with("DIRC") &&
         later.starts_with(earlier.substr(0, header_bytes)) &&
         (list_alike(later, earlier, 20) || list_alike(later, earlier, 32));
}

}  // namespace devbox::workspace::git
