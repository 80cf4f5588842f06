#include <algorithm>
#include <cctype>

#include "config/discover/formats.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Text = std::string_view;

bool mentions(Text code, Text words) {
  return std::ranges::any_of(sys::split(words, ' '),
                             [&](Text word) { return code.find(word) != Text::npos; });
}

/// The name with which `code` ends, but for the signs after it.
std::string last_name(Text code) {
  const auto is_part = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  while (!code.empty() && !is_part(code.back())) code.remove_suffix(1);
  std::size_t start = code.size();
  while (start > 0 && is_part(code[start - 1])) --start;
  return std::string(code.substr(start));
}

/// Copies a script without its comments and credentials. It records the `url`, `name`, `username`
/// and `password` of each `maven` block as one table, with `${NAME}` for a value from elsewhere.
class GradleScript {
 public:
  GradleScript(Text script, Excerpt& excerpt) : rest_(script), excerpt_(excerpt) {}

  void read() {
    while (!rest_.empty()) {
      if (rest_.starts_with("//")) {
        skip_to(rest_.find('\n'));
      } else if (rest_.starts_with("/*")) {
        skip_to(std::min(rest_.find("*/"), rest_.size()) + 2);
      } else if (rest_[0] == '"' || rest_[0] == '\'') {
        read_literal();
      } else {
        read_code(rest_[0]);
      }
    }
    // A password may be set from a name of the script's own, whatever that is called.
    for (const Excerpt::Setting& password : excerpt_.settings) {
      for (const auto& [name, literal] : definitions_) {
        if (password.path[0] != "password" || password.value != "${" + name + '}') continue;
        for (std::size_t at = 0; (at = excerpt_.text.find(literal, at)) != Text::npos;
             at += registry_stand_in.size())
          excerpt_.text.replace(at, literal.size(), registry_stand_in);
      }
    }
  }

 private:
  void skip_to(std::size_t end) { rest_.remove_prefix(std::min(end, rest_.size())); }

  /// The one of a block's settings that the statement sets, if any.
  std::string subject() const {
    const std::string start = sys::lowercase(sys::trim(statement_));
    for (const char* key : {"username", "password", "name"}) {
      if (start.starts_with(key) || start.starts_with(std::string("set") + key)) return key;
    }
    return {};
  }

  void record(const std::string& key, std::string value) {
    excerpt_.settings.push_back({{key}, std::move(value), table_, Fate::ignored});
    recorded_ = true;
  }

  void read_code(char c) {
    excerpt_.text += c;
    skip_to(1);
    if ((c == '{' || c == '(') && table_ == 0 && last_name(statement_) == "maven")
      table_ = ++excerpt_.tables;
    if (Text("{};\n").find(c) == Text::npos) {
      if (statement_.size() < 256) statement_ += c;
      return;
    }
    if (!recorded_ && !subject().empty()) record(subject(), "${" + last_name(statement_) + '}');
    if (table_ != 0) depth_ += c == '{' ? 1 : c == '}' ? -1 : 0;
    if (depth_ <= 0) {
      table_ = 0;
      depth_ = 0;
    }
    statement_.clear();
    recorded_ = false;
  }

  void read_literal() {
    const Text quote = rest_.substr(0, rest_.starts_with(std::string(3, rest_[0])) ? 3 : 1);
    std::size_t end = quote.size();
    while (end < rest_.size() && !rest_.substr(end).starts_with(quote))
      end += rest_[end] == '\\' ? 2 : 1;
    const Text value = rest_.substr(quote.size(), end - quote.size());
    excerpt_.text.append(quote).append(kept(value)).append(quote);
    skip_to(end + quote.size());
  }

  std::string kept(Text value) {
    const std::string code = sys::lowercase(statement_);
    const std::string call = last_name(code);
    const std::string key = recorded_ ? "" : subject();
    const bool is_variable = call == "getenv" || call == "environmentvariable";
    if (is_variable || call.ends_with("property") || call == "properties") {
      if (key.empty()) return std::string(value);
      record(key, "${" + std::string(value) + '}');
      if (is_variable) excerpt_.references.emplace_back(value);
      return std::string(value);
    }
    if (value.find("://") != Text::npos) {
      if (!mentions(code, "url uri maven repo mirror")) return Excerpt::of_value(value).text;
      return *excerpt_.take(url_, value, table_);
    }
    if (value.starts_with('$') && value.find_first_of(" (") == Text::npos && !key.empty()) {
      record(key, "${" + last_name(value) + '}');
      return std::string(value);
    }
    const bool suspect =
        has_token_word(value) || mentions(code, "pass pw token secret key value auth credential");
    if (key.empty() && !value.empty()) definitions_.emplace_back(last_name(statement_), value);
    record(key.empty() ? last_name(statement_) : key, std::string(value));
    return std::string(suspect && !value.empty() ? registry_stand_in : value);
  }

  Text rest_;
  Excerpt& excerpt_;
  const KeyPatterns url_ = KeyPatterns("url").below("url");
  std::string statement_;  ///< Its code so far, without literals.
  bool recorded_ = false;
  std::size_t table_ = 0;  ///< Of the `maven` block that is open; 0 outside one.
  int depth_ = 0;          ///< Within that block.
  std::vector<std::pair<std::string, std::string>> definitions_;
};

}  // namespace

void read_gradle(Text script, Excerpt& excerpt) { GradleScript(script, excerpt).read(); }

}  // namespace devbox::config
