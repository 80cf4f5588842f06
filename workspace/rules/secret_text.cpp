#include "workspace/rules/secret_text.hpp"

#include <algorithm>
#include <array>

namespace devbox::workspace {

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

bool is_git_ref(std::string_view content) {
  // A line of 64 hex digits is more often a key than a branch of a SHA-256 repository.
  const std::size_t digits = content.find_first_not_of("0123456789abcdef");
  return content.empty() || content.starts_with("ref: refs/") ||
         (digits == 40 && content[digits] == '\n') ||
         ((digits == 40 || digits == 64) && content[digits] == ' ');
}

}  // namespace devbox::workspace
