#include "workspace/git/index_entries.hpp"

#include "config/limits.hpp"

namespace devbox::workspace::git {
namespace {

// All from gitformat-index(5).
constexpr std::size_t header_bytes = 12;
constexpr std::size_t mode_at = 24;
constexpr std::size_t id_at = 40;
constexpr std::size_t extended_flag = 0x4000;
constexpr std::size_t length_bits = 0xfff;

std::size_t number_in(std::string_view bytes) {
  std::size_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<unsigned char>(byte);
  return number;
}

/// How much of the previous name to take off, in git's encoding of offsets. Moves `at` past it.
std::size_t take_varint(std::string_view index, std::size_t& at) {
  std::size_t number = 0;
  while (at < index.size() && number <= length_bits) {
    const auto byte = static_cast<unsigned char>(index[at++]);
    number = number << 7 | (byte & 0x7f);
    if (byte < 0x80) return number;
    ++number;
  }
  return SIZE_MAX;
}

/// Whether `rest` is a checksum after extensions that git may pass over.
bool ends_plainly(std::string_view rest, std::size_t id_bytes) {
  while (rest.size() >= id_bytes + 8 && rest[0] >= 'A' && rest[0] <= 'Z') {
    const std::size_t size = 8 + number_in(rest.substr(4, 4));
    if (size > rest.size()) return false;
    rest.remove_prefix(size);
  }
  return rest.size() == id_bytes;
}

std::optional<Staged> read_with(std::string_view index, std::size_t id_bytes) {
  const bool shortens_names = number_in(index.substr(4, 4)) == 4;
  const std::size_t flags_at = id_at + id_bytes;
  std::string entries;
  std::string name;
  std::size_t at = header_bytes;
  for (std::size_t left = number_in(index.substr(8, 4)); left > 0; --left) {
    if (at + flags_at + 4 > index.size()) return std::nullopt;
    const std::size_t flags = number_in(index.substr(at + flags_at, 2));
    const std::size_t fixed = flags_at + ((flags & extended_flag) != 0 ? 4 : 2);
    std::size_t start = at + fixed;
    const std::size_t dropped = shortens_names ? take_varint(index, start) : name.size();
    const std::size_t end = index.find('\0', start);
    if (end == index.npos || dropped > name.size()) return std::nullopt;
    name.erase(name.size() - dropped) += index.substr(start, end - start);
    if (name.empty() || name.size() != (flags & length_bits)) return std::nullopt;
    entries.append(index.substr(at + mode_at, 4))
        .append(index.substr(at + id_at, fixed - id_at))
        .append(name);
    // Shortened names can stand for sixty times their size.
    if (entries.size() > config::limits::fork_digest_bytes) return std::nullopt;
    at = shortens_names ? end + 1 : at + (end - at + 8) / 8 * 8;
  }
  return Staged{std::move(entries), at <= index.size() && ends_plainly(index.substr(at), id_bytes)};
}

}  // namespace

std::optional<Staged> read_staged(std::string_view index) {
  if (index.size() < header_bytes || !index.starts_with("DIRC") ||
      number_in(index.substr(4, 4)) > 4) {
    return std::nullopt;
  }
  // The file does not say whether its ids are SHA-1 or SHA-256.
  auto staged = read_with(index, 20);
  if (staged && (staged->is_complete || !staged->entries.empty())) return staged;
  return read_with(index, 32);
}

bool is_refresh_of(std::string_view later, std::string_view earlier) {
  const auto first = read_staged(earlier);
  const auto second = read_staged(later);
  return first && second && first->is_complete && second->is_complete &&
         first->entries == second->entries;
}

}  // namespace devbox::workspace::git
