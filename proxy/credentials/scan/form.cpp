#include "proxy/credentials/scan/form.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "config/limits.hpp"
#include "sys/base64.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::credentials {
namespace {

constexpr std::string_view base64_digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static_assert(piece_bytes * std::string_view("\\u0000").size() < config::limits::held_back_bytes);

char standard_digit(char c) {
  if (c == '-' || c == ' ') return '+';
  return c == '_' ? '/' : c;
}

std::string to_hex(std::string_view bytes) {
  const std::span values(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  return fmt::format("{:02x}", fmt::join(values, ""));
}

/// `piece` as it reads `offset` bytes into a group of three.
Form base64_form(std::string_view piece, std::string_view substitute, std::size_t offset) {
  const std::size_t first_bit = offset * 8;
  const std::size_t end_bit = first_bit + piece.size() * 8;
  const std::size_t first = (first_bit + 5) / 6;
  const std::size_t end = end_bit / 6;
  const std::string lead(offset, '\0');
  const std::string real = sys::to_base64(lead + std::string(piece));
  const std::string other = sys::to_base64(lead + std::string(substitute));
  const auto edge = [&](std::size_t digit, unsigned mask) {
    return Form::Edge{static_cast<std::uint8_t>(mask),
                      static_cast<std::uint8_t>(base64_digits.find(other[digit]) & mask)};
  };

  Form form{false, real.substr(first, end - first), other.substr(first, end - first)};
  if (first_bit % 6 != 0) form.before = edge(first - 1, 63U >> first_bit % 6);
  if (end_bit % 6 != 0) form.after = edge(end, 63U & ~(63U >> end_bit % 6));
  return form;
}

void patch(char& digit, Form::Edge edge) {
  const std::size_t value = base64_digits.find(standard_digit(digit));
  if (edge.mask == 0 || value == std::string_view::npos) return;
  digit = base64_digits[(value & ~std::size_t{edge.mask}) | edge.bits];
}

}  // namespace

bool Form::is(std::string_view candidate) const {
  return std::equal(
      text.begin(), text.end(), candidate.begin(), candidate.end(), [](char left, char right) {
        return sys::to_lower(standard_digit(left)) == sys::to_lower(standard_digit(right));
      });
}

void Form::overwrite(std::span<char> traffic, Extent place) const {
  std::size_t used = 0;
  for (char& byte : traffic.subspan(place.start, place.end - place.start)) {
    if (byte != '\n' && byte != '\r') byte = used < substitute.size() ? substitute[used++] : 'X';
  }
  if (place.start > 0) patch(traffic[place.start - 1], before);
  if (place.end < traffic.size()) patch(traffic[place.end], after);
}

std::vector<Form> forms_of(std::string_view value, std::string_view substitute) {
  std::vector<Form> forms;
  const std::size_t pieces = (value.size() + piece_bytes - 1) / piece_bytes;
  for (std::size_t i = 0; i < pieces; ++i) {
    const std::size_t start = value.size() * i / pieces;
    const std::size_t size = value.size() * (i + 1) / pieces - start;
    const std::string_view piece = value.substr(start, size);
    const std::string_view other = substitute.substr(start, size);
    forms.push_back({true, std::string(piece), std::string(other)});
    forms.push_back({false, to_hex(piece), to_hex(other)});
    for (const std::size_t offset : {0, 1, 2}) forms.push_back(base64_form(piece, other, offset));
  }
  return forms;
}

}  // namespace devbox::proxy::credentials
