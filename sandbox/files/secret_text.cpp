#include "sandbox/files/secret_text.hpp"

#include <algorithm>

#include "sandbox/files/environment.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {

bool holds_token(std::string_view text) {
  constexpr int shortest_token = 20;
  int length = 0;
  bool digits = false;
  for (const char c : text) {
    const bool digit = c >= '0' && c <= '9';
    length = digit || (sys::to_lower(c) >= 'a' && sys::to_lower(c) <= 'z') ? length + 1 : 0;
    digits = length > 0 && (digits || digit);
    if (length >= shortest_token && digits) return true;
  }
  return text.find("sk-ant-") != std::string_view::npos ||
         text.find("Bearer ") != std::string_view::npos || has_url_credentials(text);
}

bool stays_outside(std::string_view variable) {
  const std::string name = sys::lowercase(variable);
  const auto outside = sys::split(
      "key apikey token secret password passwd pass pwd passphrase pat auth authorization "
      "credential credentials cookie headers dsn proxy cert certs bundle",
      ' ');
  const auto words = sys::split(name, '_');
  return std::find_first_of(words.begin(), words.end(), outside.begin(), outside.end()) !=
             words.end() ||
         name.ends_with("password") || name.ends_with("token") || name.ends_with("secret");
}

}  // namespace devbox::sandbox
