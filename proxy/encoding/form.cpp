#include "proxy/encoding/form.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sys/text.hpp"

namespace devbox::proxy {

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  decoded.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = text[at] == '%' && at + 2 < text.size()
                          ? sys::parse_number(text.substr(at + 1, 2), 16)
                          : std::nullopt;
    decoded += byte ? static_cast<char>(*byte) : text[at];
    if (byte) at += 2;
  }
  return decoded;
}

std::string form_decoded(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return percent_decoded(spaced);
}

std::string percent_encoded(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char c : text) {
    const char lower = sys::to_lower(c);
    const bool plain = (lower >= 'a' && lower <= 'z') || (c >= '0' && c <= '9') ||
                       std::string_view("-._~").find(c) != text.npos || kept.find(c) != kept.npos;
    encoded += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

Parameter take_parameter(std::string_view& form) {
  const std::string_view pair = form.substr(0, form.find('&'));
  form.remove_prefix(std::min(pair.size() + 1, form.size()));
  const std::string_view name = pair.substr(0, pair.find('='));
  return {name, pair.substr(std::min(name.size() + 1, pair.size()))};
}

std::string_view path_of(std::string_view target) { return target.substr(0, target.find('?')); }

std::string_view query_of(std::string_view target) {
  return target.substr(std::min(path_of(target).size() + 1, target.size()));
}

}  // namespace devbox::proxy
