#include "config/tokens.hpp"

#include <algorithm>

#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Text = std::string_view;

constexpr std::size_t shortest_token = 20;

using sys::is_digit;
bool is_alphanumeric(char c) {
  return is_digit(c) || (sys::to_lower(c) >= 'a' && sys::to_lower(c) <= 'z');
}

/// Whether a long run of letters and digits changes from one to the other so many times.
bool has_mixed_run(Text text, int changes) {
  for (std::size_t start = 0; start + shortest_token <= text.size();) {
    // Looking back from where a run would be long enough skips most of a script.
    std::size_t at = start + shortest_token;
    while (at > start && is_alphanumeric(text[at - 1])) --at;
    if (at == start) {
      int seen = is_digit(text[at]) && changes == 1 ? 1 : 0;
      for (++at; at < text.size() && is_alphanumeric(text[at]); ++at)
        seen += is_digit(text[at]) != is_digit(text[at - 1]) ? 1 : 0;
      if (seen >= changes) return true;
    }
    start = at;
  }
  return false;
}

/// Whether a value follows `prefix`, and not a word, a variable or a pattern.
bool has_value_after(Text text, Text prefix, bool any_word = false) {
  const auto is_part = [](char c) { return is_alphanumeric(c) || c == '-' || c == '_'; };
  for (auto at = text.find(prefix); at != Text::npos; at = text.find(prefix, at + 1)) {
    const Text rest = text.substr(at + prefix.size(), shortest_token);
    const Text value(rest.begin(), std::ranges::find_if_not(rest, is_part));
    if (any_word && !value.empty()) return true;
    if (value.size() >= (std::ranges::any_of(value, is_digit) ? 8 : 15)) return true;
  }
  return false;
}

bool has_known_form(Text text) {
  return has_value_after(text, "sk-ant-") || has_value_after(text, "Bearer ") ||
         has_url_credentials(text);
}

/// Without the words that are paths or digests, whose hashes look like tokens.
std::string without_hashes(Text text) {
  std::string rest;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t end = std::min(text.find_first_of(" \t\n\"'(=", at), text.size() - 1) + 1;
    const Text word = text.substr(at, end - at);
    const bool plain = word.starts_with('/') || word.starts_with("~/") ||
                       word.starts_with("$HOME/") || word.find("sha256:") != Text::npos;
    rest += plain ? " " : word;
    at = end;
  }
  return rest;
}

}  // namespace

bool holds_token(std::string_view text) {
  return has_mixed_run(text, 1) || has_known_form(text) || has_value_after(text, ": Bearer ", true);
}

bool setting_holds_token(std::string_view text) {
  return holds_token(text) && holds_token(without_hashes(text));
}

bool is_secret_setting(std::string_view name, std::string_view value) {
  std::string letters = sys::lowercase(name);
  std::erase_if(letters, [](char c) { return !is_alphanumeric(c); });
  const bool named = letters.ends_with("password") || letters.ends_with("secret") ||
                     letters.ends_with("token") || letters.ends_with("apikey");
  const bool literal = !value.empty() && Text("$/~{-").find(value.front()) == Text::npos;
  return (named && literal) || setting_holds_token(value);
}

bool code_holds_token(std::string_view text) {
  constexpr int changes = 4;
  return has_known_form(text) ||
         (has_mixed_run(text, changes) && has_mixed_run(without_hashes(text), changes));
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

}  // namespace devbox::config
