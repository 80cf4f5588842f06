#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/encoding/unescape.hpp"

namespace devbox::proxy::credentials {

inline constexpr std::size_t piece_bytes = 64;

/// One piece of a secret value, in one encoding. Long values come in pieces so that the longest
/// thing to look for has a size that depends on no secret.
struct Form {
  /// The bits of the substitute in a base64 digit that the piece shares with its neighbour.
  struct Edge {
    std::uint8_t mask = 0;
    std::uint8_t bits = 0;
  };

  /// Whether `candidate` is this form, in any letter case, either base64 alphabet, and with `+` or
  /// a space for the other.
  bool is(std::string_view candidate) const;

  /// Puts the substitute in `place`, which keeps its size and its line breaks.
  void overwrite(std::span<char> traffic, Extent place) const;

  bool plain;
  std::string text;
  std::string substitute;
  Edge before;
  Edge after;
};

/// The pieces of `value` as they are, in hex, and in base64 at each of the three offsets.
/// `substitute` is at least as long as `value`.
std::vector<Form> forms_of(std::string_view value, std::string_view substitute);

}  // namespace devbox::proxy::credentials
