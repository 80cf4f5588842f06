#include "audit/redact.hpp"

#include <algorithm>
#include <array>

#include "sys/text.hpp"

namespace devbox::audit {
namespace {

constexpr std::size_t longest_name = 32;

/// The "name=" of one query parameter. A bare token has none, nor has base64 with its padding.
std::string_view name_of(std::string_view parameter) {
  // Only this tells git's push from its fetch.
  if (parameter == "service=git-receive-pack") return parameter;
  const std::size_t equals = parameter.find('=');
  if (equals > longest_name) return {};
  const bool has_value = parameter.find_first_not_of('=', equals) != parameter.npos;
  return has_value ? parameter.substr(0, equals + 1) : std::string_view();
}

constexpr std::string_view mark = "[redacted]";

using sys::is_digit;
bool is_letter(char c) { return sys::to_lower(c) >= 'a' && sys::to_lower(c) <= 'z'; }
bool is_in_word(char c) { return is_digit(c) || is_letter(c) || c == '_' || c == '-' || c == '+'; }

bool suggests_secret(std::string_view name) {
  constexpr std::array parts{"auth", "bearer", "cookie", "credential", "jwt",       "key",  "otp",
                             "pass", "pwd",    "secret", "session",    "signature", "token"};
  const std::string lower = sys::lowercase(name);
  if (lower.ends_with("_tokens")) return false;  // A model's usage counts.
  return lower == "code" || lower == "sig" || std::ranges::any_of(parts, [&](const char* part) {
           return lower.find(part) != lower.npos;
         });
}

/// Long, with digits among its letters or with a case that changes as no identifier's does.
bool looks_random(std::string_view word) {
  if (word.size() < 16) return false;
  const auto digits = std::ranges::count_if(word, is_digit);
  const auto capitals = std::ranges::count_if(word, [](char c) { return c >= 'A' && c <= 'Z'; });
  const auto letters = std::ranges::count_if(word, is_letter);
  return (digits > 0 && letters > 0) || (capitals < letters && capitals * 4 > letters);
}

/// The length of what joins a key to its value at the start of `text`, opening quote included. It
/// is 0 if no value follows.
std::size_t joint_length(std::string_view text) {
  // A form's field may be user[password], with its brackets escaped or not.
  const std::size_t name_end = sys::equals_ignoring_case(text.substr(0, 3), "%5D") ? 3 : 0;
  const std::size_t sign = text.find_first_not_of("\\\"' \t]", name_end);
  if (sign == text.npos || (text[sign] != ':' && text[sign] != '=' && text[sign] != '>')) return 0;
  const std::size_t value = std::min(text.find_first_not_of("\\ \t", sign + 1), text.size());
  return text.substr(value).starts_with('"') || text.substr(value).starts_with('\'') ? value + 1
                                                                                     : value;
}

/// The length of the value at the start of `text`, which follows the character `before`.
std::size_t value_length(std::string_view text, char before) {
  if (before != '"' && before != '\'') {
    return text.starts_with('{') ? 0 : std::min(text.find_first_of("&\r\n}<"), text.size());
  }
  std::size_t end = 0;
  while (end < text.size() && text[end] != before) end += text[end] == '\\' ? 2 : 1;
  return std::min(end, text.size());
}

/// The same for a part of a multipart form: from the end of its name to the end of its head.
std::size_t part_head_length(std::string_view before, std::string_view text) {
  constexpr std::size_t longest_head = 1024;
  before.remove_prefix(before.size() - std::min(before.size(), longest_head));
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  if (!sys::equals_ignoring_case(line.substr(0, 20), "content-disposition:")) return 0;
  const std::size_t end = text.substr(0, longest_head).find("\r\n\r\n");
  return end == text.npos ? 0 : end + 4;
}

}  // namespace

std::string redacted_text(std::string_view text) {
  std::string out;
  const auto take = [&](std::size_t size) {
    const std::string_view taken = text.substr(0, size);
    text.remove_prefix(size);
    return taken;
  };
  while (!text.empty()) {
    out += take(static_cast<std::size_t>(std::ranges::find_if(text, is_in_word) - text.begin()));
    const std::string_view word =
        take(static_cast<std::size_t>(std::ranges::find_if_not(text, is_in_word) - text.begin()));
    const bool closes_tag = out.ends_with("</");
    out += looks_random(word) ? mark : word;
    const std::size_t joint = closes_tag ? 0 : joint_length(text);
    const bool quoted = text.starts_with('"') || text.starts_with("]\"");
    if ((joint == 0 && !quoted) || !suggests_secret(word)) continue;
    if (joint > 0) {
      out += take(joint);
      if (!take(value_length(text, out.back())).empty()) out += mark;
    } else if (const std::size_t head = part_head_length(out, text); head > 0) {
      out += take(head);
      if (!take(std::min(text.find("\r\n--"), text.size())).empty()) out += mark;
    }
  }
  return out;
}

std::string redacted_field(std::string_view name, std::string_view value) {
  if (suggests_secret(name)) return std::string(mark);
  if (value.find('?') == value.npos && value.find("://") == value.npos) return redacted_text(value);
  std::string target;
  append_redacted_target(target, value);
  return redacted_text(target);
}

void append_redacted_target(std::string& out, std::string_view target) {
  target = target.substr(0, target.find('#'));
  const std::size_t question = target.find('?');
  std::string_view path = target.substr(0, question);
  if (!path.starts_with('/')) path.remove_prefix(path.rfind('@') + 1);
  out += path;
  if (question == target.npos) return;
  out += '?';
  const std::size_t start = out.size();
  for (std::string_view rest = target.substr(question + 1); !rest.empty();) {
    const std::string_view parameter = rest.substr(0, rest.find('&'));
    const std::string_view name = name_of(parameter);
    if (!name.empty() && out.size() > start) out += '&';
    out += name;
    rest.remove_prefix(std::min(parameter.size() + 1, rest.size()));
  }
}

}  // namespace devbox::audit
