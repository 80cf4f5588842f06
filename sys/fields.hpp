#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

/// devbox's own files and messages: a row of fields, each written as "LENGTH:BYTES".
namespace devbox::sys {

struct FieldWriter {
  FieldWriter& text(std::string_view field) {
    bytes.append(std::to_string(field.size())).append(1, ':').append(field);
    return *this;
  }
  FieldWriter& number(std::uint64_t field) { return text(std::to_string(field)); }

  std::string bytes;
};

/// Past the end or a damaged place, fields read as empty and `damaged` is set.
struct FieldReader {
  std::string_view text() {
    const std::size_t colon = rest.find(':');
    const std::uint64_t size = parse(rest.substr(0, colon));
    damaged = damaged || colon == std::string_view::npos || size >= rest.size() - colon;
    const std::string_view field = damaged ? "" : rest.substr(colon + 1, size);
    rest.remove_prefix(damaged ? rest.size() : colon + 1 + size);
    return field;
  }
  std::uint64_t number() { return parse(text()); }
  bool has_more() const { return !rest.empty(); }

  static std::uint64_t parse(std::string_view digits) {
    std::uint64_t value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return value;
  }

  std::string_view rest;
  bool damaged = false;
};

}  // namespace devbox::sys
