#include "config/agents/syntax.hpp"

#include <algorithm>
#include <cstring>

#include "sys/error.hpp"

namespace devbox::config {
namespace {

using Kind = Json::Kind;
using Text = std::string_view;

/// Copies the wanted members of JSON without comments, and passes over the others at the speed of
/// a search. What it copies is checked when that is parsed.
class MemberPicker {
 public:
  MemberPicker(const std::string& name, Text text, const KeySet& wanted)
      : name_(name), text_(text), wanted_(wanted), at_(text.starts_with("\xef\xbb\xbf") ? 3 : 0) {}

  std::string pick() {
    if (peek() == '\0' && keys_.empty()) return {};
    expect('{');
    std::string picked = "{";
    while (peek() != '}') {
      const Text name = skip_value();
      if (!name.starts_with('"')) fail();
      expect(':');
      keys_.emplace_back(name.find('\\') == Text::npos
                             ? std::string(name.substr(1, name.size() - 2))
                             : Document(name_, std::string(name)).root().text);
      std::string value;
      if (wanted_.names(keys_)) {
        value = skip_value();
      } else if (peek() == '{' && wanted_.leads_through(keys_)) {
        if (value = pick(); value == "{}") value.clear();
      } else {
        skip_value();
      }
      if (!value.empty()) picked.append(name).append(":").append(value).append(",");
      keys_.pop_back();
      if (peek() == ',') ++at_;
    }
    ++at_;
    return picked + '}';
  }

 private:
  [[noreturn]] void fail() const { throw sys::Error(name_ + ": this is not a JSON object"); }

  char peek() {
    while (at_ < text_.size() && static_cast<unsigned char>(text_[at_]) <= ' ') ++at_;
    return at_ < text_.size() ? text_[at_] : '\0';
  }

  void expect(char wanted) {
    if (peek() != wanted) fail();
    ++at_;
  }

  void skip_string() {
    for (bool escaped = true; escaped;) {
      at_ = text_.find('"', at_ + 1);
      if (at_ == Text::npos) fail();
      escaped = (at_ - text_.find_last_not_of('\\', at_ - 1)) % 2 == 0;
    }
    ++at_;
  }

  Text skip_value() {
    const char first = peek();
    const std::size_t start = at_;
    if (first == '"') {
      skip_string();
    } else if (first == '{' || first == '[') {
      skip_brackets();
    } else {
      at_ = std::min(text_.find_first_of(",} \t\r\n", at_), text_.size());
    }
    if (at_ == start) fail();
    return text_.substr(start, at_ - start);
  }

  void skip_brackets() {
    std::size_t depth = 0;
    do {
      // The text is a whole std::string, and so ends in a NUL.
      at_ += std::strcspn(text_.data() + at_, "\"{}[]");
      if (at_ >= text_.size() || text_[at_] == '\0') fail();
      if (text_[at_] == '"') {
        skip_string();
      } else {
        depth += text_[at_] == '{' || text_[at_] == '[' ? 1 : -1;
        ++at_;
      }
    } while (depth > 0);
  }

  const std::string& name_;
  Text text_;
  const KeySet& wanted_;
  std::size_t at_;
  Keys keys_;
};

std::string json_text(const Json& value, const std::string& indent) {
  if (value.items.empty()) return value.dump();
  const bool is_object = value.kind == Kind::object;
  std::string text = is_object ? "{" : "[";
  for (const Json& item : value.items) {
    text += (&item == value.items.data() ? "\n  " : ",\n  ") + indent;
    if (is_object) text += json_string(item.name) + ": ";
    text += json_text(item, indent + "  ");
  }
  return text + '\n' + indent + (is_object ? '}' : ']');
}

/// JSON's escapes are TOML's too, but TOML takes no bare DEL.
std::string toml_string(Text content) {
  std::string text = json_string(content);
  for (auto at = text.find('\x7f'); at != Text::npos; at = text.find('\x7f', at))
    text.replace(at, 1, "\\u007f");
  return text;
}

std::string toml_key(const std::string& name) {
  const auto is_bare = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  return !name.empty() && std::ranges::all_of(name, is_bare) ? name : toml_string(name);
}

std::string toml_value(const Json& value) {
  if (value.kind == Kind::string) return toml_string(value.text);
  if (value.kind != Kind::array && value.kind != Kind::object) return value.text;
  std::string text;
  for (const Json& item : value.items) {
    if (!text.empty()) text += ", ";
    text += (value.kind == Kind::object ? toml_key(item.name) + " = " : "") + toml_value(item);
  }
  return value.kind == Kind::array ? '[' + text + ']' : '{' + text + '}';
}

std::string toml_table(const Json& table, const std::string& path) {
  std::string text = path.empty() ? "" : "\n[" + path + "]\n";
  std::string inner;
  for (const Json& member : table.items) {
    if (member.kind == Kind::object) {
      inner += toml_table(member, (path.empty() ? "" : path + '.') + toml_key(member.name));
    } else {
      text += toml_key(member.name) + " = " + toml_value(member) + '\n';
    }
  }
  return text + inner;
}

}  // namespace

Json parse_settings(const std::string& name, std::string text, const KeySet* only) {
  if (name.ends_with(".toml")) return parse_toml(name, text);
  if (only != nullptr && !only->empty()) text = MemberPicker(name, text, *only).pick();
  const Document document(name, std::move(text));
  if (document.root().kind != Kind::object) document.fail(0, "this is not a JSON object");
  return document.root();
}

std::string write_settings(std::string_view name, const Json& root) {
  return name.ends_with(".toml") ? toml_table(root, "") : json_text(root, "") + '\n';
}

}  // namespace devbox::config
