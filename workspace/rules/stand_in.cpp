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
         std::ranges::any_of(
             sys::split("secret token pass pwd key auth credential salt pin_ otp cvv", ' '),
             [&](std::string_view word) { return name.find(word) != npos; });
}

/// `AUTH_PORT` and `TOKEN_TTL` say something about a credential, and are none.
bool names_a_quantity(std::string_view key) {
  const std::string name = sys::lowercase(key.substr(key.rfind('_') + 1));
  const auto quantities = sys::split(
      "port ttl timeout lifetime expiry expiration expires in age length size bits rounds limit "
      "tokens ms seconds minutes hours days",
      ' ');
  return std::ranges::count(quantities, name) > 0;
}

/// Whether `text` sets a credential, whatever else it does.
bool assigns_a_credential(std::string_view text, std::string_view signs) {
  const std::size_t sign = text.find_last_of(signs);
  return sign != npos && names_a_credential(text.substr(0, sign));
}

/// Whether a word is one that people do not make up: it has a run of `shortest` letters and digits,
/// or is long and mixes digits with both cases.
bool is_token(std::string_view word, std::size_t shortest) {
  const auto has = [&](char first, char last) {
    return std::ranges::any_of(word, [&](char c) { return c >= first && c <= last; });
  };
  if (word.size() >= 20 && has('0', '9') && has('a', 'z') && has('A', 'Z')) return true;
  const bool is_uuid = word.size() == 36 && std::ranges::count(word, '-') == 4 &&
                       word.find_first_not_of("0123456789abcdefABCDEF-") == npos;
  for (std::size_t at = 0; at < word.size();) {
    const std::string_view run = word.substr(at, word.find_first_of("-_", at) - at);
    if (run.size() >= (run.find_first_of(digits) != npos ? shortest : 24)) return true;
    at += run.size() + 1;
  }
  return is_uuid;
}

/// Where the name and password of a URL end, given what follows its scheme. A password may have any
/// sign in it, but `host/@scope` has none.
std::size_t end_of_user(std::string_view text) {
  const std::size_t at = text.rfind('@');
  if (at == npos || at == 0) return npos;
  const std::string_view host = text.substr(0, text.find('/'));
  const std::string_view port = host.substr(std::min(host.find(':'), host.size()));
  const bool is_scope =
      text[at - 1] == '/' && text.find('@') == at && port.find_first_not_of(digits, 1) == npos;
  return is_scope ? npos : at;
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

  /// `text` with a stand-in for each token in it.
  std::string without_tokens(std::string_view text, std::size_t shortest) {
    std::string result;
    while (!text.empty()) {
      const auto joins = [](char c) { return is_alphanumeric(c) || c == '-' || c == '_'; };
      const auto size = std::ranges::find_if_not(text, joins) - text.begin();
      const std::string_view word = text.substr(0, std::max<std::size_t>(size, 1));
      result += is_token(word, shortest) ? swap(word) : std::string(word);
      text.remove_prefix(word.size());
    }
    return result;
  }

  /// A URL keeps its shape, so that programs can still parse it.
  std::string url(std::string_view text) {
    const std::size_t host = text.find("://") + 3;
    std::string result(text.substr(0, host));
    const std::size_t user_size = end_of_user(text.substr(host));
    const std::size_t at = user_size == npos ? host : host + user_size;
    const std::size_t path = std::min(text.find_first_of("/?;#", at), text.size());
    const std::size_t query = std::min(text.find_first_of("?;#", path), text.size());
    // Some drivers take their settings after a comma or a colon.
    if (text.find('=', at) < query) return swap(text);
    if (user_size != npos) {
      const std::string_view user = text.substr(host, user_size);
      const std::size_t colon = user.find(':');
      if (colon != npos) result += without_tokens(user.substr(0, colon + 1), 8);
      result += value_or_stand_in(colon == npos ? user : user.substr(colon + 1));
    }
    result += without_tokens(text.substr(at, path - at), 20);
    result += without_tokens(text.substr(path, query - path), is_strict() ? 8 : 20);
    for (std::string_view rest = text.substr(query); !rest.empty();) {
      const std::string_view part = rest.substr(0, rest.find_first_of("&;#", 1));
      const std::size_t value = part.find('=') + 1;
      result += assigns_a_credential(part, "=")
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

  /// Whether the text that passes for one value may hold further settings, as it does after a stray
  /// quote or in `A=1 B=2`.
  bool runs_on(std::string_view text) const {
    if (text.find_first_of("\r\n") != npos) return true;
    return !line_.quoted && format_ != Secret::strings &&
           text.find('=', text.find_first_of(" \t")) != npos;
  }

  bool is_revealed(std::string_view text) const {
    return masking_.is_revealed(line_.key) &&
           (!runs_on(text) || line_.quoted || (is_private_key(text) && text.ends_with("-----")));
  }

  std::string value(std::string_view text) {
    if (is_revealed(text)) return std::string(text);
    if (runs_on(text) && (is_strict() || assigns_a_credential(text, "=:")))
      return value_or_stand_in(text);
    const Names& names = Names::builtin();
    const bool credential = names_a_credential(line_.key);
    // A longer number is an account's or a card's, and a short one under such a name a PIN.
    const bool number =
        text.find_first_not_of("0123456789.:-") == npos &&
        (credential && !names_a_quantity(line_.key) ? text.size() < 4
                                                    : text.size() < 10 || text.find('.') != npos);
    if (number || names.is_plain_value(text) ||
        (format_ != Secret::strings && names.is_public_variable(line_.key))) {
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
    // An INI file's password goes on after " #".
    const bool suspect =
        holds_token(text) || assigns_a_credential(text, "=:") || names_a_credential(line_.key);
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
      const std::size_t name = rest.substr(0, open).rfind('=') + 1;
      const std::string_view bare = rest.substr(name, open - name);
      const bool pin = names_a_credential(line_.key) && !names_a_quantity(line_.key);
      result += without_tokens(rest.substr(0, name), 20);
      result += is_revealed(bare) ? std::string(bare) : without_tokens(bare, pin ? 4 : 10);
      rest.remove_prefix(open);
      const std::size_t close = rest.starts_with('"') ? closing_quote(rest) : npos;
      if (close == npos) return result + comment(rest);
      const std::string_view text = rest.substr(1, close - 1);
      rest.remove_prefix(close + 1);
      const bool is_key = sys::trim(rest).find_first_of(":=") == 0;
      result += '"' + (is_key ? without_tokens(text, 20) : value(text)) + '"';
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
  for (const auto& [key, swap] : swaps) {
    const auto& [shown, value] = swap;
    // A shorter one may be there by chance.
    if (shown.size() >= 8 && result.find(shown) != npos && result.find(value) == npos) {
      throw sys::Error("the sandbox moved the stand-in of " + key + ", whose value would be lost",
                       "drop the change, and make it on the host");
    }
  }
  return result;
}

}  // namespace devbox::workspace
