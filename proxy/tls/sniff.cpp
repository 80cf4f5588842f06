#include "proxy/tls/sniff.hpp"

#include <algorithm>

#include "config/limits.hpp"

namespace devbox::proxy {
namespace {

constexpr std::size_t longest_method = 32;

bool is_method_character(char c) {
  return (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') || c == '-' || c == '_';
}

}  // namespace

Sniffed sniff(std::string_view bytes, bool lenient) {
  // A handshake record of some version 3.x (RFC 8446, 5.1), or the preface of RFC 9113, 3.4.
  for (const auto& [start, opening] :
       {std::pair(std::string_view("\x16\x03"), Sniffed::tls),
        std::pair(std::string_view("PRI * HTTP/2"), Sniffed::http2)}) {
    if (bytes.starts_with(start)) return opening;
    if (start.starts_with(bytes)) return Sniffed::undecided;
  }
  if (bytes == "\r") return Sniffed::undecided;
  if (bytes.starts_with("\r\n")) bytes.remove_prefix(2);

  const std::string_view front = bytes.substr(0, longest_method);
  const auto method_end = std::ranges::find_if_not(front, is_method_character);
  if (method_end == front.end()) {
    return front.size() < longest_method ? Sniffed::undecided : Sniffed::other;
  }
  if (method_end == front.begin() || *method_end != ' ') return Sniffed::other;
  if (lenient) return Sniffed::http1;

  const std::size_t line_end = bytes.find('\n');
  if (line_end == bytes.npos) {
    return bytes.size() < config::limits::head_bytes ? Sniffed::undecided : Sniffed::http1;
  }
  return bytes.substr(0, line_end).find(" HTTP/") != bytes.npos ? Sniffed::http1 : Sniffed::other;
}

Sniffed suspect_hello(std::string_view bytes) {
  constexpr std::size_t header_bytes = 5;
  if (bytes.empty()) return Sniffed::undecided;
  if (bytes.starts_with("\x16\x03")) return Sniffed::tls;
  const bool alert_or_handshake = bytes[0] == '\x15' || bytes[0] == '\x16';
  if (!alert_or_handshake || (bytes.size() > 1 && (bytes[1] & 0xf0) != 0)) return Sniffed::other;
  if (bytes.size() <= header_bytes) return Sniffed::undecided;
  // The type of a hello and the level of a warning are both 1 (RFC 8446, 4 and 6).
  const bool has_length = bytes[3] != 0 || bytes[4] != 0;
  return has_length && bytes[header_bytes] == 1 ? Sniffed::tls : Sniffed::other;
}

}  // namespace devbox::proxy
