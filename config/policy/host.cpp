#include "config/policy/host.hpp"

#include <idn2.h>

#include <algorithm>
#include <memory>

#include "sys/text.hpp"

namespace devbox::config {
namespace {

constexpr std::size_t longest_name = 253;
constexpr std::size_t longest_label = 63;

using sys::is_digit;

std::optional<std::string> to_ascii(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) {
    return sys::lowercase(text);
  }
  if (text.find('\0') != text.npos) return std::nullopt;
  char* output = nullptr;
  const int status =
      ::idn2_to_ascii_8z(std::string(text).c_str(), &output, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
  const std::unique_ptr<char, decltype(&::idn2_free)> owner(output, ::idn2_free);
  if (status != IDN2_OK) return std::nullopt;
  return sys::lowercase(output);
}

/// Resolvers read a name that ends in a number as an IPv4 address (WHATWG URL, "ends in a number").
bool is_number(std::string_view label) {
  if (label.starts_with("0x")) return label.find_first_not_of("0123456789abcdef", 2) == label.npos;
  return std::ranges::all_of(label, is_digit);
}

bool is_name(std::string_view name) {
  std::size_t label = 0;
  for (const char c : name) {
    if (c == '.') {
      if (label == 0) return false;
      label = 0;
    } else if (!((c >= 'a' && c <= 'z') || is_digit(c) || c == '-' || c == '_') ||
               ++label > longest_label) {
      return false;
    }
  }
  return label > 0 && name.size() <= longest_name && !is_number(name.substr(name.size() - label));
}

}  // namespace

std::optional<Host> Host::parse(std::string_view text) {
  if (text.empty() || text.size() > 4 * longest_name) return std::nullopt;
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  if (bracketed) text = text.substr(1, text.size() - 2);
  if (bracketed || is_digit(text.back()) || text.find(':') != text.npos) {
    const auto address = Address::parse(text);
    if (address && !(bracketed && address->is_v4())) return Host(*address);
    if (bracketed) return std::nullopt;
  }
  auto name = to_ascii(text);
  if (name && name->ends_with('.')) name->pop_back();
  if (!name || !is_name(*name)) return std::nullopt;
  return Host(std::move(*name));
}

std::string Host::url_text() const {
  return address_ && !address_->is_v4() ? "[" + text_ + "]" : text_;
}

std::optional<Authority> Authority::parse(std::string_view text) {
  const std::size_t colon = text.find(':', text.starts_with('[') ? text.find(']') : 0);
  auto host = Host::parse(text.substr(0, colon));
  if (!host) return std::nullopt;
  // An empty port stands for the default (RFC 3986, 3.2.3).
  if (colon == text.npos || colon + 1 == text.size()) return Authority{std::move(*host), {}};
  const auto port = sys::parse_number(text.substr(colon + 1));
  if (!port || *port == 0 || *port > UINT16_MAX) return std::nullopt;
  return Authority{std::move(*host), static_cast<std::uint16_t>(*port)};
}

}  // namespace devbox::config
