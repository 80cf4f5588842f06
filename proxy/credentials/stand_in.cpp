#include "proxy/credentials/stand_in.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/limits.hpp"
#include "sys/digest.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::credentials {
namespace {

constexpr std::string_view letters_and_digits =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

// A list, because a guess at where a prefix ends would give away the first word of a passphrase.
// Where one begins with another, the longer comes first.
constexpr std::string_view vendor_prefixes =
    "sk-ant-api03- sk-ant-admin01- sk-ant-oat01- sk-ant-ort01- sk-ant- sk-proj- sk-svcacct- "
    "sk-admin- sk-or-v1- sk- sk_live_ sk_test_ rk_live_ rk_test_ ghp_ gho_ ghu_ ghs_ ghr_ "
    "github_pat_ glpat- npm_ pypi- hf_ gsk_ xai- xoxb- xoxp- xapp- dop_v1_ AIza ya29. AKIA";

std::string_view alphabet_of(std::string_view text) {
  for (const std::string_view alphabet : {"0123456789", "0123456789abcdef", "0123456789ABCDEF"}) {
    if (text.find_first_not_of(alphabet) == std::string_view::npos) return alphabet;
  }
  return letters_and_digits;
}

std::size_t claimed_prefix(std::string_view value) {
  if (value.starts_with("eyJ") && std::count(value.begin(), value.end(), '.') == 2) {
    return value.rfind('.') + 1;
  }
  for (const std::string_view prefix : sys::split(vendor_prefixes, ' ')) {
    if (value.starts_with(prefix)) return prefix.size();
  }
  return 0;
}

}  // namespace

std::size_t public_prefix(std::string_view value) {
  const std::size_t size = claimed_prefix(value);
  return value.size() - size >= config::limits::shortest_secret_bytes ? size : 0;
}

std::string StandIns::for_value(std::string_view value) const {
  const std::size_t kept = public_prefix(value);
  return std::string(value.substr(0, kept)) +
         draw(value, alphabet_of(value.substr(kept)), value.size() - kept);
}

std::string StandIns::for_token(std::string_view login, std::string_view token) const {
  constexpr std::size_t least_drawn = 12;
  const std::string start = std::string(token.substr(0, public_prefix(token))) + mark(login);
  const std::size_t size = std::max(token.size(), start.size() + least_drawn);
  return start + draw(token, letters_and_digits, size - start.size());
}

std::string StandIns::mark(std::string_view login) const {
  return draw(login, letters_and_digits, 12);
}

std::string StandIns::draw(std::string_view subject, std::string_view alphabet,
                           std::size_t size) const {
  const std::string key = sys::sha256_hex(seed_ + std::string(subject));
  std::string text;
  while (text.size() < size) {
    const std::string digits = sys::sha256_hex(fmt::format("{}{}", key, text.size()));
    for (std::size_t i = 0; i < digits.size(); i += 4) {
      text += alphabet[*sys::parse_number(digits.substr(i, 4), 16) % alphabet.size()];
    }
  }
  text.resize(size);
  return text;
}

}  // namespace devbox::proxy::credentials
