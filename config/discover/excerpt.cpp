#include "config/discover/excerpt.hpp"

#include <algorithm>
#include <utility>

#include "config/glob.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Text = std::string_view;

bool is_token(Text part) {
  constexpr std::size_t shortest = 16;
  const auto words = sys::split(part, '-');
  return std::any_of(words.begin(), words.end(), [](Text word) {
    return word.size() >= shortest && word.find('.') == Text::npos &&
           (word.find_first_of("0123456789") != Text::npos || sys::lowercase(word) != word);
  });
}

/// `rest` is what follows "://". A password may hold any character, and a path an npm scope.
std::string without_credentials(Text rest) {
  std::size_t user_end = rest.rfind('@');
  while (user_end != Text::npos && user_end > 0 && rest[user_end - 1] == '/') {
    user_end = rest.rfind('@', user_end - 1);
  }
  if (user_end != Text::npos) rest.remove_prefix(user_end + 1);
  std::string clean;
  for (const Text part : sys::split(rest.substr(0, rest.find_first_of("?#")), '/')) {
    clean += !clean.empty() && is_token(part) ? "token-withheld" : part;
    clean += '/';
  }
  clean.pop_back();
  return clean;
}

/// Where the URL whose "://" is at `mark` ends. A comma parts URLs, but may stand in a password.
std::size_t end_of_url(Text value, std::size_t mark) {
  const std::size_t end = std::min(value.find_first_of(" \t\"'", mark), value.size());
  const Text word = value.substr(0, std::min(end, value.find("://", mark + 1)));
  const std::size_t user_end = word.rfind('@');
  const std::size_t host = user_end != Text::npos && user_end > mark ? user_end : mark;
  return std::min(end, value.find_first_of(",|", host));
}

std::string plain_name(Text name) {
  std::string plain = sys::lowercase(sys::trim(name));
  std::erase_if(plain, [](char c) { return Text("\"'[]").find(c) != Text::npos; });
  std::replace(plain.begin(), plain.end(), '_', '-');
  return plain;
}

std::size_t indent_of(Text line) { return line.find_first_not_of(" \t"); }

std::vector<Text> lines_without_comments(Text settings) {
  if (settings.starts_with("\xef\xbb\xbf")) settings.remove_prefix(3);
  std::vector<Text> lines;
  for (Text line : sys::split(settings, '\n')) {
    line = line.substr(0, std::min({line.find(" #"), line.find("\t#"), line.find(" ;")}));
    const Text words = sys::trim(line);
    if (words.empty() || words[0] == '#' || words[0] == ';') continue;
    lines.push_back(line.substr(0, indent_of(line) + words.size()));
  }
  return lines;
}

class Reader {
 public:
  explicit Reader(Text keys) {
    for (const Text key : sys::split(keys, ' ')) keys_.emplace_back(key);
  }

  void read_sections(const std::vector<Text>& lines) {
    for (std::size_t at = 0; at < lines.size();) {
      const Text line = lines[at++];
      if (line[indent_of(line)] == '[') {
        headings_ = {{line, plain_name(line)}};
        continue;
      }
      // pip also takes a colon, which npm's keys contain.
      const std::size_t colon = line.ends_with(':') ? line.size() - 1 : line.find(": ");
      const std::size_t end = std::min(line.find('='), colon);
      if (end == Text::npos) continue;
      std::string value(line.substr(end + 1));
      // An array runs to its bracket, and pip's values go on in deeper lines.
      while (at < lines.size() && (is_open(value) || continues(line, lines[at]))) {
        (value += ' ') += sys::trim(lines[at++]);
      }
      // One that never closes has taken in all later settings, secret ones too.
      if (!is_open(value)) offer(line.substr(0, end), line[end], value);
    }
  }

  void read_indented(const std::vector<Text>& lines) {
    for (const Text line : lines) {
      while (!headings_.empty() && indent_of(headings_.back().line) >= indent_of(line)) {
        headings_.pop_back();
      }
      const std::size_t end = line.find_first_of(" \t", indent_of(line));
      Text key = line.substr(0, end);
      const bool has_colon = key.ends_with(':');
      if (has_colon) key.remove_suffix(1);
      if (end == Text::npos) {
        headings_.push_back({line, plain_name(key)});
      } else {
        offer(key, has_colon ? ':' : ' ', line.substr(has_colon ? end : end + 1));
      }
    }
  }

  Excerpt result;

 private:
  struct Heading {
    Text line;
    std::string name;
    bool written = false;
  };

  static bool is_open(Text value) {
    return sys::trim(value).starts_with('[') && std::count(value.begin(), value.end(), '[') >
                                                    std::count(value.begin(), value.end(), ']');
  }

  static bool continues(Text first, Text line) {
    return indent_of(line) > indent_of(first) && line.find("://") <= line.find('=');
  }

  void offer(Text key, char separator, Text value) {
    std::string name;
    for (const Heading& heading : headings_) name += heading.name + '.';
    name += plain_name(key);
    const auto names_it = [&](const Glob& glob) { return glob.matches(name); };
    if (std::none_of(keys_.begin(), keys_.end(), names_it)) return;
    Excerpt clean = Excerpt::of_value(value);
    const char start = sys::trim(value).empty() ? ' ' : sys::trim(value).front();
    if (start == '{' || (start == '[' && value.find('{') != Text::npos)) {
      // A table can hold a token beside its URL.
      if (clean.urls.empty() || start != '{') return;
      clean.text = " \"" + clean.urls.front() + '"';
    }
    for (Heading& heading : headings_) {
      if (!std::exchange(heading.written, true)) (result.text += heading.line) += '\n';
    }
    result.text += std::string(key) + separator + clean.text + '\n';
    result.urls.insert(result.urls.end(), clean.urls.begin(), clean.urls.end());
  }

  std::vector<Glob> keys_;
  std::vector<Heading> headings_;
};

}  // namespace

Excerpt Excerpt::of(Text settings, Syntax syntax, Text keys) {
  Reader reader(keys);
  const std::vector<Text> lines = lines_without_comments(settings);
  syntax == Syntax::sections ? reader.read_sections(lines) : reader.read_indented(lines);
  return std::move(reader.result);
}

Excerpt Excerpt::of_value(Text value) {
  Excerpt excerpt;
  for (std::size_t mark = value.find("://"); mark != Text::npos; mark = value.find("://")) {
    const std::size_t end = end_of_url(value, mark);
    const Text before = value.substr(0, mark);
    const Text after = value.substr(mark + 3, end - mark - 3);
    // ssh needs its user, and takes no token in the place of one.
    const bool plain_ssh = before.ends_with("ssh") && after.find(':') >= after.rfind('@');
    const std::string rest = "://" + (plain_ssh ? std::string(after) : without_credentials(after));
    if (before.ends_with("https")) excerpt.urls.push_back("https" + rest);
    if (before.ends_with("http")) excerpt.urls.push_back("http" + rest);
    (excerpt.text += before) += rest;
    value.remove_prefix(end);
  }
  excerpt.text += value;
  return excerpt;
}

}  // namespace devbox::config
