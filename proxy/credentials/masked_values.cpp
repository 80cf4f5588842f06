#include "proxy/credentials/masked_values.hpp"

#include <algorithm>
#include <set>

#include "config/limits.hpp"
#include "proxy/credentials/secrecy.hpp"
#include "proxy/encoding/unescape.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::credentials {
namespace {

constexpr auto npos = std::string_view::npos;

bool is_control(char c) { return static_cast<unsigned char>(c) < ' '; }

std::vector<std::string_view> words_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) words.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return words;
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

/// The default of `${NAME:-default}`, which is the value wherever the variable is not set.
std::string_view default_of(std::string_view value) {
  if (!value.starts_with("${") || value.find('}') != value.size() - 1) return value;
  const std::size_t sign = value.find_first_of("-=?");
  const bool literal = sign != npos && value[sign] != '?' && value[sign + 1] != '$';
  return !literal ? value : value.substr(sign + 1, value.size() - sign - 2);
}

class Collector {
 public:
  void read(std::string_view content) {
    for (const std::string_view line : words_of(content, "\r\n")) read_line(sys::trim(line));
  }

  std::vector<MaskedValue> finish() {
    end_block();
    // In development the password is often the name of the user or the database.
    std::erase_if(values_, [&](const MaskedValue& found) {
      return identifiers_.contains(found.value) && !looks_random(found.value);
    });
    return std::move(values_);
  }

 private:
  void read_line(std::string_view line) {
    if (std::any_of(line.begin(), line.end(), [](char c) { return is_control(c) && c != '\t'; })) {
      return;
    }
    if (line.starts_with("-----END")) end_block();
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
      block_lines_.emplace_back(line);
    }
  }

  /// A private key holds its public key, which may travel. In DER, where base64 begins with M, that
  /// is the first quarter of an RSA key, or the second half of an elliptic one, which is shorter.
  void end_block() {
    constexpr std::size_t fewest_rsa_lines = 12;
    const std::size_t count = block_lines_.size();
    const bool der = count > 0 && block_lines_[0].starts_with('M');
    const std::size_t first = der && count >= fewest_rsa_lines ? count / 4 : 0;
    const std::size_t end = der && count < fewest_rsa_lines ? (count + 1) / 2 : count;
    for (std::size_t i = first; i < end; ++i) add("", block_lines_[i]);
    block_lines_.clear();
    block_ = Block::none;
  }

  void read_value(std::string_view key, std::string_view value) {
    value = default_of(value);
    if (value.size() < config::limits::shortest_secret_bytes) return;
    if (value.find('\n') != npos || value.starts_with("{\"")) return read(value);
    if (begin_block(value)) {
      if (value.find("-----END") == npos) return;
      for (const std::string_view line : words_of(value, " \\")) read_block_line(line);
      return end_block();
    }
    const std::string name = sys::lowercase(key);
    if (name.find("public") != npos || name.find("publishable") != npos) return;
    if (value.find("://") != npos) return read_url(key, value.substr(value.find("://") + 3));
    if (names_an_identifier(key) && !is_secret(key, value)) identifiers_.emplace(value);
    // A list, a connection string or "Bearer …" holds secrets that leave without the rest.
    const std::string_view separators = value.find(';') != npos ? ";" : ", ";
    const bool has_parts = value.find_first_of(separators) != npos;
    const bool only_parts = has_parts && !names_a_credential(key);
    if (!only_parts && is_secret(key, value)) add(key, value);
    if (has_parts) read_parts(key, value, separators, key);
  }

  /// A part that is not `NAME=VALUE` goes by the name `otherwise`.
  void read_parts(std::string_view key, std::string_view text, std::string_view separators,
                  std::string_view otherwise) {
    for (const std::string_view part : words_of(text, separators)) {
      const std::size_t sign = part.find('=');
      // Base64 ends with this sign.
      const bool named = part.find_first_not_of('=', sign) != npos;
      const std::string_view value = sys::trim(named ? part.substr(sign + 1) : part);
      const bool secret = named ? is_secret(part.substr(0, sign), value)
                                : looks_random(value) && is_secret(otherwise, value);
      if (secret) add(key, value);
    }
  }

  void read_url(std::string_view key, std::string_view rest) {
    if (const std::size_t at = rest.rfind('@', rest.find('?')); at != npos) {
      const std::size_t colon = std::min(rest.find(':'), at);
      if (looks_random(rest.substr(0, colon))) add(key, rest.substr(0, colon));
      identifiers_.emplace(rest.substr(0, colon));
      const std::string password =
          unescape(Reading::of(rest, {std::min(colon + 1, at), at}), Escapes::percent).text;
      if (!password.empty() && !is_ordinary(password)) add(key, password);
      rest.remove_prefix(at);
    }
    const std::size_t path = std::min(rest.find_first_of("/?;"), rest.size());
    read_parts(key, rest.substr(path), "/?&;", "");
  }

  void add(std::string_view key, std::string_view value) {
    // A watched line break would delay every event stream.
    for (const std::string_view line : words_of(value, "\r\n")) {
      if (line.size() < config::limits::shortest_secret_bytes) continue;
      values_.push_back({std::string(key), std::string(line)});
    }
  }

  enum class Block { none, open, secret };
  Block block_ = Block::none;
  std::vector<std::string> block_lines_;
  std::vector<MaskedValue> values_;
  std::set<std::string> identifiers_;
};

}  // namespace

std::vector<MaskedValue> secret_values_in(std::string_view content) {
  if (content.starts_with("\xef\xbb\xbf")) content.remove_prefix(3);
  Collector collector;
  collector.read(content);
  std::vector<MaskedValue> values = collector.finish();
  // A file of one word, such as master.key, is that secret.
  const std::string_view word = sys::trim(content);
  if (values.empty() && word.size() >= config::limits::shortest_secret_bytes &&
      word.find_first_of("=: #") == npos && std::none_of(word.begin(), word.end(), is_control) &&
      !is_ordinary(word)) {
    return {{"", std::string(word)}};
  }
  return values;
}

}  // namespace devbox::proxy::credentials
