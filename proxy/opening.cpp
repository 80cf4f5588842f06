#include "proxy/opening.hpp"

#include <algorithm>

#include "config/limits.hpp"

namespace devbox::proxy {
namespace {

constexpr std::size_t longest_method = 32;

bool is_method_character(char c) {
  return (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') || c == '-' || c == '_';
}

}  // namespace

Opening classify_opening(std::string_view bytes, bool lenient) {
  // A handshake record of some version 3.x (RFC 8446, 5.1), or the preface of RFC 9113, 3.4.
  for (const auto& [start, opening] :
       {std::pair(std::string_view("\x16\x03"), Opening::tls),
        std::pair(std::string_view("PRI * HTTP/2"), Opening::http2)}) {
    if (bytes.starts_with(start)) return opening;
    if (start.starts_with(bytes)) return Opening::undecided;
  }
  if (bytes == "\r") return Opening::undecided;
  if (bytes.starts_with("\r\n")) bytes.remove_prefix(2);

  const std::string_view front = bytes.substr(0, longest_method);
  const auto method_end = std::ranges::find_if_not(front, is_method_character);
  if (method_end == front.end()) {
    return front.size() < longest_method ? Opening::undecided : Opening::other;
  }
  if (method_end == front.begin() || *method_end != ' ') return Opening::other;
  if (lenient) return Opening::http1;

  const std::size_t line_end = bytes.find('\n');
  if (line_end == bytes.npos) {
    return bytes.size() < config::limits::head_bytes ? Opening::undecided : Opening::http1;
  }
  return bytes.substr(0, line_end).find(" HTTP/") != bytes.npos ? Opening::http1 : Opening::other;
}

}  // namespace devbox::proxy
