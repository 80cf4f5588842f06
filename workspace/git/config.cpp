#include "workspace/git/config.hpp"

#include <algorithm>
#include <utility>

#include "sys/text.hpp"

namespace devbox::workspace::git {
namespace {

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }
bool is_letter(char c) { return sys::to_lower(c) >= 'a' && sys::to_lower(c) <= 'z'; }
bool is_name_part(char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '-'; }

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  std::optional<Config> parse() {
    Config config;
    while (!rest_.empty()) {
      const char c = next();
      if (c == '#' || c == ';') {
        skip_line();
      } else if (c == '[') {
        if (!read_header()) return std::nullopt;
      } else if (c != '\n' && !is_blank(c)) {
        const char* start = rest_.data() - 1;
        if (!is_letter(c) || entry_.section.empty() || !read_setting(c)) return std::nullopt;
        spans.emplace_back(start, rest_.data());
        config.push_back(entry_);
      }
    }
    return config;
  }

  std::vector<std::string_view> spans;  ///< Of each entry, from its key to the next line.

 private:
  /// The end of the text reads as line ends.
  char next() {
    if (rest_.starts_with("\r\n")) rest_.remove_prefix(1);
    if (rest_.empty()) return '\n';
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  void skip_line() {
    while (next() != '\n') {
    }
  }

  bool read_header() {
    entry_ = {};
    char c = next();
    for (; is_name_part(c) || c == '.'; c = next()) entry_.section += sys::to_lower(c);
    if (const auto dot = entry_.section.find('.'); dot != std::string::npos) {
      entry_.subsection = entry_.section.substr(dot + 1);
      entry_.section.resize(dot);
    }
    if (!is_blank(c)) return c == ']';
    while (is_blank(c)) c = next();
    if (c != '"') return false;
    // git joins `[a.b "c"]` to the name "a.b.c".
    entry_.subsection = entry_.subsection ? *entry_.subsection + '.' : "";
    for (c = next(); c != '"'; c = next()) {
      if (c == '\\') c = next();
      if (c == '\n') return false;
      *entry_.subsection += c;
    }
    return next() == ']';
  }

  bool read_setting(char c) {
    entry_.key.clear();
    entry_.value.reset();
    for (; is_name_part(c); c = next()) entry_.key += sys::to_lower(c);
    while (c == ' ' || c == '\t') c = next();
    return c == '\n' || (c == '=' && read_value(entry_.value.emplace()));
  }

  bool read_value(std::string& value) {
    bool quoted = false;
    std::string blanks;
    for (char c = next(); c != '\n'; c = next()) {
      if (!quoted && is_blank(c)) {
        if (!value.empty()) blanks += c;
        continue;
      }
      if (!quoted && (c == '#' || c == ';')) {
        skip_line();
        break;
      }
      value += std::exchange(blanks, {});
      if (c == '"') {
        quoted = !quoted;
      } else if (c != '\\') {
        value += c;
      } else if (c = next(); c != '\n') {
        const std::size_t escape = std::string_view("ntb\\\"").find(c);
        if (escape == std::string_view::npos) return false;
        value += "\n\t\b\\\""[escape];
      }
    }
    return !quoted;
  }

  std::string_view rest_;
  Entry entry_;
};

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '\n') result += '\\';
    result += c == '\n' ? 'n' : c;
  }
  return result + '"';
}

}  // namespace

bool Entry::is_one_of(std::string_view patterns) const {
  const std::string start = section + (subsection ? ".*." : ".");
  const auto list = sys::split(patterns, ' ');
  return std::any_of(list.begin(), list.end(), [&](std::string_view pattern) {
    if (!pattern.starts_with(start)) return false;
    pattern.remove_prefix(start.size());
    return pattern == key || pattern == "*";
  });
}

std::string Entry::name() const {
  return section + '.' + (subsection ? *subsection + '.' : "") + key;
}

std::optional<Config> parse_config(std::string_view text) {
  // git cuts a name short at a NUL, which would turn a subsection into a key.
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  return Parser(text).parse();
}

std::string write_config(const Config& config) {
  std::string text;
  const Entry* last = nullptr;
  for (const Entry& entry : config) {
    if (last == nullptr || last->section != entry.section || last->subsection != entry.subsection) {
      text += '[' + entry.section + (entry.subsection ? ' ' + in_quotes(*entry.subsection) : "");
      text += "]\n";
    }
    last = &entry;
    text += '\t' + entry.key;
    if (const auto& value = entry.value) {
      const bool plain = value->find_first_of("\"\\\n\t\r #;") == std::string::npos;
      text += " = " + (plain ? *value : in_quotes(*value));
    }
    text += '\n';
  }
  return text;
}

std::string edit_config(std::string_view text, const std::function<bool(const Entry&)>& remove,
                        const Config& added) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  Parser parser(text);
  const Config entries = parser.parse().value();
  std::string result;
  const char* copied = text.data();
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (!remove(entries[i])) continue;
    result.append(copied, parser.spans[i].begin());
    result.erase(result.find_last_not_of(" \t") + 1);
    if (!result.ends_with('\n')) result += '\n';
    copied = parser.spans[i].data() + parser.spans[i].size();
  }
  result.append(copied, text.data() + text.size());
  if (added.empty()) return result;
  // A last line that ends in a backslash continues on the next.
  if (!result.empty() && !result.ends_with('\n')) result += '\n';
  if (result.ends_with("\\\n") || result.ends_with("\\\r\n")) result += '\n';
  return result + write_config(added);
}

std::optional<std::string> last_value(const Config& config, std::string_view pattern) {
  const auto found = std::find_if(config.rbegin(), config.rend(),
                                  [&](const Entry& entry) { return entry.is_one_of(pattern); });
  return found == config.rend() ? std::nullopt : found->value;
}

}  // namespace devbox::workspace::git
