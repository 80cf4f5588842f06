#include "workspace/rules/secret_text.hpp"

#include <algorithm>
#include <array>

#include "sys/text.hpp"

namespace devbox::workspace {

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

bool has_url_credentials(std::string_view text) {
  for (auto at = text.find("://"); at != std::string_view::npos; at = text.find("://", at + 1)) {
    const std::string_view rest = text.substr(at + 3);
    const std::string_view authority = rest.substr(0, rest.find_first_of("/ \n"));
    const std::size_t user_end = authority.rfind('@');
    if (user_end == std::string_view::npos) continue;
    // ssh takes no token in the place of a name.
    if (!text.substr(0, at).ends_with("ssh") || authority.find(':') < user_end) return true;
  }
  return false;
}

bool is_private_key(std::string_view content) {
  content.remove_prefix(std::min(content.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), content.size()));
  // `openssl ecparam -genkey` names the curve first.
  if (content.starts_with("-----BEGIN EC PARAMETERS"))
    content.remove_prefix(std::min(content.find("-----BEGIN ", 1), content.size()));
  const std::string_view line = content.substr(0, content.find('\n'));
  return line.starts_with("PuTTY-User-Key-File-") ||
         (line.starts_with("-----BEGIN ") && line.find(" PRIVATE KEY") != line.npos);
}

bool is_public_pem(std::string_view content) {
  constexpr std::string_view begin = "-----BEGIN ";
  constexpr auto kinds = std::to_array<std::string_view>(
      {"CERTIFICATE", "TRUSTED CERTIFICATE", "CERTIFICATE REQUEST", "X509 CRL", "PUBLIC KEY",
       "RSA PUBLIC KEY", "DH PARAMETERS"});
  for (auto at = content.find(begin); at != content.npos; at = content.find(begin, at + 1)) {
    const std::size_t start = at + begin.size();
    if (std::ranges::count(kinds, content.substr(start, content.find('-', start) - start)) == 0)
      return false;
  }
  // `openssl pkey -text` prints a private key without a PEM block.
  return content.find(begin) != content.npos && content.find("Private-Key") == content.npos;
}

}  // namespace devbox::workspace
