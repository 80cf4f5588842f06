#include "proxy/credentials/masked_values.hpp"

#include <algorithm>
#include <cctype>

#include "config/limits.hpp"
#include "proxy/credentials/scan/unescape.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::credentials {
namespace {

constexpr auto npos = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }
bool is_control(char c) { return static_cast<unsigned char>(c) < ' '; }

/// Whether `test` holds for one of the `words`, which are separated by spaces.
template <typename Test>
bool any_word(std::string_view words, Test test) {
  const auto list = sys::split(words, ' ');
  return std::any_of(list.begin(), list.end(), test);
}

std::vector<std::string_view> words_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) words.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return words;
}

/// Whether `text` has a long run in which digits and letters of either case take turns more often
/// than they do in names.
bool looks_random(std::string_view text) {
  const auto kind = [](char c) { return is_digit(c) ? 0 : 1 + static_cast<int>(is_upper(c)); };
  std::size_t run = 0;
  std::size_t turns = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (!is_alphanumeric(text[i])) {
      run = turns = 0;
      continue;
    }
    // From a capital to a small letter is how words begin.
    if (run++ > 0 && kind(text[i]) != kind(text[i - 1]) && kind(text[i - 1]) != 2) ++turns;
    if (run >= 16 && turns >= 4 && turns * 5 >= run) return true;
  }
  return false;
}

bool names_a_credential(std::string_view key) {
  const std::string name = sys::lowercase(key);
  return any_word("secret token pass pwd key credential auth salt private cookie signature",
                  [&](std::string_view word) { return name.find(word) != npos; }) &&
         !any_word(
             "_file _path _dir _url _uri _host _domain _name _user _username _email _type "
             "_mode _method _provider _header _prefix _issuer _audience _algorithm _realm "
             "_client_id _ttl author",
             [&](std::string_view end) { return name.ends_with(end); });
}

/// Whether a value that is named like a credential is likely to be in honest traffic anyway.
bool is_ordinary(std::string_view value) {
  const std::string text = sys::lowercase(value);
  const bool one_word =
      std::all_of(value.begin() + 1, value.end(), [](char c) { return c >= 'a' && c <= 'z'; });
  const bool number = text.find_first_not_of("0123456789.:") == npos;
  return ((one_word || number) && text.size() < 12) || text.find_first_not_of(text[0]) == npos ||
         any_word("/ ./ ../ ~/ ${ < your localhost 127.0.0.1 changeme change-me change_me",
                  [&](std::string_view start) { return text.starts_with(start); }) ||
         any_word("password1 password123 mysecretpassword secret_key secret-key authorization",
                  [&](std::string_view word) { return text == word; });
}

/// `text` without its quotes, or without a comment or comma after it.
std::string unquoted(std::string_view text) {
  text = sys::trim(text);
  if (text.empty() || std::string_view("\"'`").find(text[0]) == npos) {
    return std::string(sys::trim(text.substr(0, text.find(" #"))));
  }
  std::string value;
  for (std::size_t i = 1; i < text.size() && text[i] != text[0]; ++i) {
    const bool escape = text[0] == '"' && text[i] == '\\' && i + 1 < text.size() &&
                        std::string_view("\"\\/$n").find(text[i + 1]) != npos;
    if (escape) ++i;
    value += escape && text[i] == 'n' ? '\n' : text[i];
  }
  return value;
}

class Collector {
 public:
  void read(std::string_view content) {
    for (const std::string_view line : sys::split(content, '\n')) read_line(sys::trim(line));
  }

  std::vector<MaskedValue> values;

 private:
  void read_line(std::string_view line) {
    if (std::any_of(line.begin(), line.end(), [](char c) { return is_control(c) && c != '\t'; })) {
      return;
    }
    if (line.starts_with("-----END")) block_ = Block::none;
    if (block_ != Block::none) return read_block_line(line);
    if (line.starts_with('{') || line.starts_with("[{")) return read_compact_json(line);
    // A setting that was commented out is still a secret.
    line = sys::trim(line.substr(std::min(line.find_first_not_of("#;"), line.size())));
    if (line.starts_with("export ")) line.remove_prefix(7);
    const std::size_t sign = line.find_first_of("=:");
    const std::string key = unquoted(line.substr(0, sign));
    const bool setting = sign != npos && !line.substr(sign).starts_with("://") &&
                         key.find(' ') == npos && !looks_random(key);
    if (setting) return read_value(key, unquoted(line.substr(sign + 1)));
    if (begin_block(line)) return;
    std::string_view previous;
    for (const std::string_view word : words_of(line, " \t")) {
      read_value(previous == "password" ? previous : "", unquoted(word));
      previous = word;
    }
  }

  void read_compact_json(std::string_view line) {
    std::string key;
    for (std::size_t at = line.find('"'); at != npos; at = line.find('"', at + 1)) {
      const std::size_t start = at++;
      while (at < line.size() && line[at] != '"') at += line[at] == '\\' ? 2 : 1;
      if (at >= line.size()) return;
      std::string text = unquoted(line.substr(start, at + 1 - start));
      if (sys::trim(line.substr(at + 1)).starts_with(':')) {
        key = std::move(text);
      } else {
        read_value(key, text);
      }
    }
  }

  bool begin_block(std::string_view line) {
    if (!line.starts_with("-----BEGIN")) return false;
    block_ = line.find("PRIVATE") != npos ? Block::secret : Block::open;
    return true;
  }

  void read_block_line(std::string_view line) {
    // OpenSSH begins every key of a type alike, and a short last line may be a comment's padding.
    if (block_ == Block::secret && line.size() >= 24 && line.find(':') == npos &&
        !line.starts_with("b3BlbnNzaC1rZXktdjEA")) {
      add("", line);
    }
  }

  void read_value(std::string_view key, std::string_view value) {
    if (value.size() < config::limits::shortest_secret_bytes) return;
    if (value.find('\n') != npos || value.starts_with("{\"")) return read(value);
    if (begin_block(value)) {
      if (value.find("-----END") == npos) return;
      for (const std::string_view line : words_of(value, " \\")) read_block_line(line);
      block_ = Block::none;
      return;
    }
    const std::string name = sys::lowercase(key);
    if (name.find("public") != npos || name.find("publishable") != npos) return;
    if (value.find("://") != npos) return read_url(key, value.substr(value.find("://") + 3));
    if (looks_random(value) || (names_a_credential(key) && !is_ordinary(value))) add(key, value);
  }

  void read_url(std::string_view key, std::string_view rest) {
    if (const std::size_t at = rest.rfind('@', rest.find('?')); at != npos) {
      const std::size_t colon = std::min(rest.find(':'), at);
      if (looks_random(rest.substr(0, colon))) add(key, rest.substr(0, colon));
      const std::string password =
          unescape(Reading::of(rest, {std::min(colon + 1, at), at}), Escapes::percent).text;
      if (!password.empty() && !is_ordinary(password)) add(key, password);
      rest.remove_prefix(at);
    }
    const std::size_t path = std::min(rest.find_first_of("/?;"), rest.size());
    for (const std::string_view part : words_of(rest.substr(path), "/?&;")) {
      const std::size_t sign = part.find('=');
      const std::string_view value = part.substr(sign == npos ? 0 : sign + 1);
      const bool named = sign != npos && !value.empty() && names_a_credential(part.substr(0, sign));
      if (looks_random(value) || (named && !is_ordinary(value))) add(key, value);
    }
  }

  void add(std::string_view key, std::string_view value) {
    if (value.size() < config::limits::shortest_secret_bytes) return;
    values.push_back({std::string(key), std::string(value)});
  }

  enum class Block { none, open, secret };
  Block block_ = Block::none;
};

}  // namespace

std::vector<MaskedValue> secret_values_in(std::string_view content) {
  if (content.starts_with("\xef\xbb\xbf")) content.remove_prefix(3);
  Collector collector;
  collector.read(content);
  // A file of one word, such as master.key, is that secret.
  const std::string_view word = sys::trim(content);
  if (collector.values.empty() && word.size() >= config::limits::shortest_secret_bytes &&
      word.find_first_of("=: #") == npos && std::none_of(word.begin(), word.end(), is_control) &&
      !is_ordinary(word)) {
    return {{"", std::string(word)}};
  }
  return std::move(collector.values);
}

}  // namespace devbox::proxy::credentials
