#include "proxy/encoding/unescape.hpp"

#include <cstdint>
#include <optional>

#include "sys/text.hpp"

namespace devbox::proxy {
namespace {

/// What the first `size` bytes of a text stand for.
struct Token {
  std::string bytes;
  std::size_t size;
};

std::optional<unsigned long long> hex_after(std::string_view text, std::string_view lead,
                                            std::size_t digits) {
  if (!text.starts_with(lead) || text.size() < lead.size() + digits) return std::nullopt;
  return sys::parse_number(text.substr(lead.size(), digits), 16);
}

std::string utf8(unsigned long long code) {
  if (code < 0x80) return {static_cast<char>(code)};
  std::string bytes;
  unsigned room = 0x3f;
  for (; code > room; code >>= 6, room >>= 1) {
    bytes.insert(bytes.begin(), static_cast<char>(0x80 | (code & 0x3f)));
  }
  return static_cast<char>(~room << 1 | code) + bytes;
}

std::optional<Token> percent_escape(std::string_view text) {
  const auto byte = hex_after(text, "%", 2);
  if (!byte) return std::nullopt;
  return Token{{static_cast<char>(*byte)}, 3};
}

std::optional<Token> json_escape(std::string_view text) {
  if (const auto unit = hex_after(text, "\\u", 4)) {
    const auto low = hex_after(text.substr(6), "\\u", 4);
    if (*unit >> 10 != 0x36 || !low || *low >> 10 != 0x37) return Token{utf8(*unit), 6};
    return Token{utf8(0x10000 + ((*unit & 0x3ff) << 10 | (*low & 0x3ff))), 12};
  }
  constexpr std::string_view written = "\"\\/nr";
  constexpr std::string_view meant = "\"\\/\n\r";
  const std::size_t index = text.size() < 2 ? std::string_view::npos : written.find(text[1]);
  if (index == std::string_view::npos) return std::nullopt;
  return Token{{meant[index]}, 2};
}

}  // namespace

Reading Reading::of(std::string_view traffic, Extent part) {
  Reading reading{std::string(traffic.substr(part.start, part.end - part.start))};
  reading.sources.reserve(reading.text.size());
  for (std::size_t i = part.start; i < part.end; ++i) reading.sources.push_back({i, i + 1});
  return reading;
}

Reading unescape(const Reading& reading, Escapes escapes) {
  Reading result;
  result.sources.reserve(reading.text.size());
  const auto add = [&](char byte, std::size_t first, std::size_t size) {
    if (byte == '\n' || byte == '\r') return;
    result.text += byte;
    result.sources.push_back({reading.sources[first].start, reading.sources[first + size - 1].end});
  };
  const auto read = escapes == Escapes::percent ? percent_escape : json_escape;
  const std::string_view text = reading.text;
  for (std::size_t i = 0; i < text.size();) {
    const auto token = text[i] == static_cast<char>(escapes) ? read(text.substr(i)) : std::nullopt;
    if (token) {
      for (const char byte : token->bytes) add(byte, i, token->size);
    } else {
      add(text[i], i, 1);
    }
    i += token ? token->size : 1;
  }
  return result;
}

}  // namespace devbox::proxy
