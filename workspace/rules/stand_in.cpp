#include "workspace/rules/stand_in.hpp"

#include <algorithm>
#include <map>

#include "sys/error.hpp"
#include "sys/text.hpp"
#include "workspace/rules/agent_settings.hpp"
#include "workspace/rules/names.hpp"
#include "workspace/rules/secret_text.hpp"
#include "workspace/rules/setting_lines.hpp"

namespace devbox::workspace {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::string_view advice =
    "# Masked by devbox. `devbox run --reveal FILE` shows the file.\n";
constexpr std::string_view digits = "0123456789";

bool is_alphanumeric(char c) {
  return (c >= '0' && c <= '9') || (sys::to_lower(c) >= 'a' && sys::to_lower(c) <= 'z');
}

bool names_a_credential(std::string_view key) {
  const std::string name = sys::lowercase(key);
  return name.ends_with("pin") || name.ends_with("pw") ||
         std::ranges::any_of(sys::split("secret token pass pwd key auth credential salt", ' '),
                             [&](std::string_view word) { return name.find(word) != npos; });
}

/// `$NAME`, `${NAME}` or `$(command)`: the secret is elsewhere.
bool is_reference(std::string_view value) {
  if (value.starts_with("$(")) return value.ends_with(')') && !holds_token(value);
  if (value.starts_with("${") && value.ends_with('}')) {
    value = value.substr(2, value.size() - 3);
  } else if (value.starts_with('$') && sys::lowercase(value) != value) {
    value.remove_prefix(1);
    if (value.find_first_of("abcdefghijklmnopqrstuvwxyz") != npos) return false;
  } else {
    return false;
  }
  return std::ranges::all_of(value, [](char c) { return is_alphanumeric(c) || c == '_'; });
}

/// One line or setting, and what is shown for it.
struct Shown {
  std::string key;
  std::string real;
  std::string text;
  std::vector<std::pair<std::string, std::string>> swaps;  ///< Each stand-in, and its value.
};

class LineMasker {
 public:
  LineMasker(Secret format, const Masking& masking, const SettingLine& line)
      : format_(format), masking_(masking), line_(line) {}

  Shown run() {
    shown_ = {std::string(line_.key), std::string(line_.text)};
    shown_.text = line_.key.empty() || format_ == Secret::strings ? other_line() : setting();
    return std::move(shown_);
  }

 private:
  bool is_strict() const { return format_ != Secret::settings; }

  std::string swap(std::string_view value) {
    return shown_.swaps.emplace_back(masking_.stand_in(value), value).first;
  }

  /// `text` with a stand-in for each run of letters and digits that no word or version looks like.
  std::string without_tokens(std::string_view text, std::size_t shortest) {
    std::string result;
    while (!text.empty()) {
      const auto size = std::ranges::find_if_not(text, is_alphanumeric) - text.begin();
      const std::string_view run = text.substr(0, std::max<std::size_t>(size, 1));
      const bool token = run.size() >= (run.find_first_of(digits) != npos ? shortest : 24);
      result += token ? swap(run) : std::string(run);
      text.remove_prefix(run.size());
    }
    return result;
  }

  /// A URL keeps its shape, so that programs can still parse it.
  std::string url(std::string_view text) {
    std::size_t host = text.find("://") + 3;
    std::string result(text.substr(0, host));
    if (const std::size_t at = text.rfind('@'); at != npos && at > host) {
      const std::string_view user = text.substr(host, at - host);
      const std::size_t colon = user.find(':');
      if (colon != npos) result += without_tokens(user.substr(0, colon + 1), 8);
      result += value_or_stand_in(colon == npos ? user : user.substr(colon + 1));
      host = at;
    }
    const std::size_t path = std::min(text.find_first_of("/?;#", host), text.size());
    const std::size_t query = std::min(text.find_first_of("?;#", path), text.size());
    result += without_tokens(text.substr(host, path - host), 20);
    result += without_tokens(text.substr(path, query - path), is_strict() ? 8 : 20);
    for (std::string_view rest = text.substr(query); !rest.empty();) {
      const std::string_view part = rest.substr(0, rest.find_first_of("&;#", 1));
      const std::size_t value = part.find('=') + 1;
      result += value > 0 && names_a_credential(part.substr(0, value - 1))
                    ? std::string(part.substr(0, value)) + value_or_stand_in(part.substr(value))
                    : without_tokens(part, 8);
      rest.remove_prefix(part.size());
    }
    return result;
  }

  std::string value_or_stand_in(std::string_view value) {
    const bool plain = value.empty() || is_reference(value) || masking_.is_committed(value);
    return plain ? std::string(value) : swap(value);
  }

  std::string value(std::string_view text) {
    const Names& names = Names::builtin();
    const bool credential = names_a_credential(line_.key);
    // A longer number is an account's or a card's, and a short one under such a name a PIN.
    const bool number = text.find_first_not_of("0123456789.:-") == npos &&
                        (credential ? text.size() < 4 : text.size() < 10 || text.find('.') != npos);
    if (number || names.is_plain_value(text) || names.is_public_variable(line_.key) ||
        masking_.is_revealed(line_.key)) {
      return std::string(text);
    }
    const std::size_t scheme = text.find("://");
    if (scheme != npos && text.find_first_of(" \t\n") == npos && text.rfind("://") == scheme &&
        text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+.:-") >= scheme) {
      return masking_.is_committed(text) ? std::string(text) : url(text);
    }
    if (is_strict() || credential || has_url_credentials(text)) return value_or_stand_in(text);
    return without_tokens(text, 20);
  }

  std::string comment(std::string_view text) {
    if (sys::trim(text).empty()) return std::string(text);
    const bool suspect =
        holds_token(text) || (names_a_credential(text) && text.find_first_of("=:") != npos);
    if (!is_strict() && !suspect) return std::string(text);
    const std::string label = masking_.stand_in("a comment: " + std::string(text));
    return (text.front() == ' ' ? " # masked " : "# masked ") + label.substr(0, 8);
  }

  std::string setting() {
    const auto start = static_cast<std::size_t>(line_.value.data() - line_.text.data());
    std::string_view after = line_.text.substr(start + line_.value.size());
    const std::string_view quote = after.substr(0, line_.quoted ? 1 : 0);
    after.remove_prefix(quote.size());
    std::string result(line_.text.substr(0, start));
    result += value(line_.value);
    return result.append(quote) + comment(after);
  }

  /// In a language with lists and maps, a line keeps all but its strings and its comment.
  std::string strings() {
    std::string result;
    for (std::string_view rest = line_.text; !rest.empty();) {
      const std::size_t open = std::min(rest.find_first_of("\"#/"), rest.size());
      result += masking_.is_revealed(line_.key) ? std::string(rest.substr(0, open))
                                                : without_tokens(rest.substr(0, open), 10);
      rest.remove_prefix(open);
      const std::size_t close = rest.starts_with('"') ? closing_quote(rest) : npos;
      if (close == npos) return result + comment(rest);
      const std::string_view text = rest.substr(1, close - 1);
      rest.remove_prefix(close + 1);
      const bool is_key = sys::trim(rest).find_first_of(":=") == 0;
      result += '"' + (is_key ? without_tokens(text, 10) : value(text)) + '"';
    }
    return result;
  }

  std::string other_line() {
    if (format_ != Secret::strings) return comment(line_.text);
    return line_.in_block ? value(line_.text) : strings();
  }

  Secret format_;
  const Masking& masking_;
  const SettingLine& line_;
  Shown shown_;
};

bool is_by_line(Secret format, std::string_view content) {
  return format != Secret::opaque && content.find('\0') == npos;
}

}  // namespace

Masked mask(Secret format, std::string_view content, const Masking& masking) {
  if (format == Secret::agent_settings) {
    try {
      if (!settings_hold_secrets(content)) return {std::string(content)};
      return {settings_without_secrets(content)};
    } catch (const sys::Error&) {
      return {"{}\n"};
    }
  }
  if (!is_by_line(format, content)) return {std::string(advice)};
  Masked masked;
  bool changed = false;
  for (const SettingLine& line : setting_lines(format, content)) {
    const Shown shown = LineMasker(format, masking, line).run();
    changed = changed || shown.text != shown.real;
    masked.text.append(shown.text).append(line.ending);
    if (!shown.swaps.empty() && !shown.key.empty()) masked.keys.push_back(shown.key);
  }
  if (!changed) return {std::string(content)};
  // JSON takes no comment.
  if (!sys::trim(content).starts_with('{')) masked.text.insert(0, advice);
  return masked;
}

std::string unmask(Secret format, std::string_view changed, std::string_view real,
                   const MakeStandIn& stand_in) {
  if (format == Secret::agent_settings) return settings_with_secrets(changed, real);
  if (!is_by_line(format, real)) {
    if (changed.find(advice) == npos) return std::string(changed);
    throw sys::Error("the sandbox changed its stand-in, and has never seen the file",
                     "drop the change, and make it on the host");
  }
  const Masking all{stand_in};
  std::map<std::string, std::string, std::less<>> lines;
  std::multimap<std::string, std::pair<std::string, std::string>, std::less<>> swaps;
  for (const SettingLine& line : setting_lines(format, real)) {
    Shown shown = LineMasker(format, all, line).run();
    for (auto& swap : shown.swaps) swaps.emplace(shown.key, std::move(swap));
    // The comment after a value that was shown as it is.
    const auto tail = line.key.empty() ? npos : shown.text.rfind("# masked ");
    if (tail != npos && format != Secret::strings) {
      const std::string_view after(line.value.data() + line.value.size() + (line.quoted ? 1 : 0),
                                   line.text.data() + line.text.size());
      swaps.emplace(shown.key, std::pair(shown.text.substr(tail), std::string(sys::trim(after))));
    }
    lines.emplace(std::move(shown.text), std::move(shown.real));
  }
  std::string result;
  for (const SettingLine& line : setting_lines(format, changed)) {
    if (line.text == sys::trim(advice)) continue;
    const auto same = lines.find(line.text);
    std::string text(same != lines.end() ? same->second : line.text);
    const auto [first, last] = swaps.equal_range(line.key);
    for (auto swap = first; same == lines.end() && swap != last; ++swap) {
      const auto& [shown, value] = swap->second;
      if (const std::size_t at = text.find(shown, line.key.size()); at != npos)
        text.replace(at, shown.size(), value);
    }
    result.append(text).append(line.ending);
  }
  return result;
}

bool sets_any(std::string_view text, const std::vector<std::string>& keys) {
  bool found = false;
  for (const SettingLine& line : setting_lines(Secret::dotenv, text)) {
    const std::string_view trimmed = sys::trim(line.text);
    const bool cut_short = line.ending.empty();
    if (line.key.empty() && !trimmed.empty() && !trimmed.starts_with('#') && !cut_short)
      return false;
    found = found || (!line.value.empty() && std::ranges::count(keys, line.key) > 0);
  }
  return found;
}

}  // namespace devbox::workspace
