#include "proxy/credentials/secrecy.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "sys/text.hpp"

namespace devbox::proxy::credentials {
namespace {

constexpr auto npos = std::string_view::npos;

/// Also as the end of a word, as in `PGPASSWORD`.
constexpr std::string_view credential_words =
    "secret token pass password passwd passphrase pwd pw key credential credentials salt mnemonic";
/// Before `KEY` they say that it finds data and unlocks nothing, as in `SORT_KEY=createdAt`.
constexpr std::string_view kinds_of_data_key =
    "sort partition primary foreign range row index shard cache routing lookup object project "
    "idempotency";
constexpr std::string_view identifier_words =
    "id ids sha commit revision version address host hostname domain name db database user "
    "username email bucket region project arn issuer audience realm";
/// They tell several secrets of one kind apart, as in `PASSWORD_PROD`.
constexpr std::string_view qualifiers =
    "prod production dev development staging test local live old new base value";

using sys::is_digit;
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_letter(char c) { return is_upper(c) || is_lower(c); }

/// Whether `test` holds for one of the `words`, which are separated by spaces.
template <typename Test>
bool any_word(std::string_view words, Test test) {
  const auto list = sys::split(words, ' ');
  return std::any_of(list.begin(), list.end(), test);
}

bool is_among(std::string_view words, std::string_view text) {
  return any_word(words, [&](std::string_view word) { return word == text; });
}

bool is_credential_word(std::string_view text) {
  return any_word(credential_words, [&](std::string_view word) { return text.ends_with(word); });
}

/// The words of `API_KEY_2`, `api-key` or `apiKey` in small letters, less qualifiers. Never empty.
std::vector<std::string> words_in_name(std::string_view name) {
  std::vector<std::string> words{""};
  char previous = '_';
  for (const char c : name) {
    const bool begins = !is_letter(previous) || (is_lower(previous) && is_upper(c));
    if (is_letter(c) && begins) words.emplace_back();
    if (is_letter(c)) words.back() += sys::to_lower(c);
    previous = c;
  }
  while (is_among(qualifiers, words.back())) words.pop_back();
  return words;
}

bool ends_in_credential(const std::vector<std::string>& words) {
  const std::string_view before = words.size() > 1 ? std::string_view(words[words.size() - 2]) : "";
  if (words.back() == "key") return !is_among(kinds_of_data_key, before);
  if (words.back() == "phrase") return is_among("pass seed recovery secret mnemonic", before);
  return is_credential_word(words.back());
}

/// Whether a name that is not a credential's has to do with one, as `ACCESS_KEY_ID` has.
bool hints_at_credential(const std::vector<std::string>& words) {
  return is_among("auth authorization cookie signature", words.back()) ||
         std::any_of(words.begin(), words.end(), [](std::string_view word) {
           return is_credential_word(word) || is_among("secrets tokens keys session", word);
         });
}

/// Whether one word of `text` has both letters and digits, and more of them than `v2` or `auth0`.
bool has_mixed_word(std::string_view text) {
  std::size_t letters = 0;
  std::size_t digits = 0;
  return std::any_of(text.begin(), text.end(), [&](char c) {
    if (!is_letter(c) && !is_digit(c)) letters = digits = 0;
    letters += is_letter(c) ? 1 : 0;
    digits += is_digit(c) ? 1 : 0;
    return letters > 0 && digits > 0 && letters + digits >= 6;
  });
}

}  // namespace

bool looks_random(std::string_view text) {
  const auto kind = [](char c) { return is_digit(c) ? 0 : 1 + static_cast<int>(is_upper(c)); };
  std::size_t run = 0;
  std::size_t turns = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (!is_letter(text[i]) && !is_digit(text[i])) {
      run = turns = 0;
      continue;
    }
    // From a capital to a small letter is how words begin.
    if (run++ > 0 && kind(text[i]) != kind(text[i - 1]) && kind(text[i - 1]) != 2) ++turns;
    if (run >= 16 && turns >= 4 && turns * 5 >= run) return true;
  }
  return false;
}

bool is_ordinary(std::string_view value) {
  const std::string text = sys::lowercase(value);
  const bool one_word = std::all_of(value.begin() + 1, value.end(), is_lower);
  const bool number = text.find_first_not_of("0123456789.:") == npos;
  return ((one_word || number) && text.size() < 12) || text.find_first_not_of(text[0]) == npos ||
         any_word("/ ./ ../ ~/ ${ < your localhost 127.0.0.1 changeme change-me change_me",
                  [&](std::string_view start) { return text.starts_with(start); }) ||
         is_among("password1 password123 mysecretpassword secret_key secret-key authorization",
                  text);
}

bool names_a_credential(std::string_view name) { return ends_in_credential(words_in_name(name)); }

bool names_an_identifier(std::string_view name) {
  return is_among(identifier_words, words_in_name(name).back());
}

bool is_secret(std::string_view name, std::string_view value) {
  const std::vector<std::string> words = words_in_name(name);
  if (value.empty() || is_among("file path dir", words.back())) return false;
  const bool hinted = hints_at_credential(words);
  if (looks_random(value)) return hinted || !is_among(identifier_words, words.back());
  if (is_ordinary(value)) return false;
  return ends_in_credential(words) || (hinted && has_mixed_word(value));
}

}  // namespace devbox::proxy::credentials
