#include "config/discover/excerpt.hpp"

#include <algorithm>

#include "config/discover/formats.hpp"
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

/// Where the URL whose "://" is at `mark` ends. Commas part URLs and quotes enclose them, but both
/// may stand in a password.
std::size_t end_of_url(Text value, std::size_t mark) {
  const std::size_t end = std::min(value.find_first_of(" \t\n", mark), value.size());
  const Text word = value.substr(0, std::min(end, value.find("://", mark + 1)));
  const std::size_t user_end = word.rfind('@');
  const std::size_t host = user_end != Text::npos && user_end > mark ? user_end : mark;
  return std::min(end, value.find_first_of(",|\"'", host));
}

}  // namespace

Excerpt Excerpt::of(Text settings, Syntax syntax, Text keys) {
  const KeyPatterns patterns(keys);
  if (settings.starts_with("\xef\xbb\xbf")) settings.remove_prefix(3);
  switch (syntax) {
    case Syntax::toml: return toml_excerpt(settings, patterns);
    case Syntax::yaml: return yaml_excerpt(settings, patterns);
    case Syntax::yarn: return yarn_excerpt(settings, patterns);
    case Syntax::ini: break;
  }
  return ini_excerpt(settings, patterns);
}

Excerpt Excerpt::of_mistake(std::size_t line) {
  return {
      .text = "] devbox left out these settings, whose file on the host has a mistake in line " +
              std::to_string(line) + '\n',
      .mistaken_line = line};
}

std::string Excerpt::take(Text value) {
  Excerpt clean = of_value(value);
  urls.insert(urls.end(), clean.urls.begin(), clean.urls.end());
  return std::move(clean.text);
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
