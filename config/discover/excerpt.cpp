#include "config/discover/excerpt.hpp"

#include <algorithm>
#include <array>

#include "config/discover/formats.hpp"
#include "config/tokens.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Text = std::string_view;

/// `rest` is what follows "://". A password may hold any character, and a path an npm scope.
std::size_t end_of_user(Text rest) {
  std::size_t end = rest.rfind('@');
  while (end != Text::npos && end > 0 && rest[end - 1] == '/') end = rest.rfind('@', end - 1);
  return end;
}

std::string without_credentials(Text rest) {
  rest.remove_prefix(end_of_user(rest) + 1);
  std::string clean;
  for (const Text part : sys::split(rest.substr(0, rest.find_first_of("?#")), '/')) {
    clean += !clean.empty() && has_token_word(part) ? "token-withheld" : part;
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

/// The name in `${NAME}`, npm's `${NAME?}`, Yarn's `${NAME:-}` or Maven's `${env.NAME}`, given what
/// stands between the braces.
Text variable_name(Text inner) {
  if (inner.starts_with("env.")) inner.remove_prefix(4);
  return inner.substr(0, inner.find_first_of("?:-"));
}

/// npm and Yarn name settings by their registry's URL, without its scheme.
bool names_token(const std::string& name) {
  return name.starts_with("//") &&
         std::ranges::any_of(sys::split(Text(name).substr(0, name.rfind("/:")), '/'),
                             has_token_word);
}

std::string expanded(Text value, const Variables& host) {
  // Bun's form.
  if (value.starts_with('$') && host.contains(std::string(value.substr(1))))
    return host.at(std::string(value.substr(1)));
  std::string result;
  for (std::size_t at = value.find("${"); at != Text::npos; at = value.find("${")) {
    const std::size_t end = value.find('}', at);
    if (end == Text::npos) break;
    const auto found = host.find(std::string(variable_name(value.substr(at + 2, end - at - 2))));
    result += value.substr(0, found == host.end() ? end + 1 : at);
    if (found != host.end()) result += found->second;
    value.remove_prefix(end + 1);
  }
  return result.append(value);
}

}  // namespace

bool has_token_word(Text text) {
  constexpr std::size_t shortest = 16;
  return std::ranges::any_of(sys::split(text, '-'), [](Text word) {
    return word.size() >= shortest && word.find_first_of(". ") == Text::npos &&
           (word.find_first_of("0123456789") != Text::npos || sys::lowercase(word) != word);
  });
}

std::string Excerpt::Setting::flat_key() const {
  std::string key;
  for (const std::string& name : path) key += plain_key(name);
  return key;
}

Excerpt::Setting::Use Excerpt::Setting::use_of_urls() const {
  const std::string key = flat_key();
  // What a tool writes into a new package or a commit, such as the author's page, is no mirror.
  if (fate != Fate::kept || key.starts_with("init") || key == "message") return Use::none;
  const auto is_in_key = [&](const char* word) { return key.find(word) != key.npos; };
  return std::ranges::any_of(std::array{"registr", "index", "scopes"}, is_in_key) ? Use::registry
                                                                                  : Use::downloads;
}

Excerpt Excerpt::of(Text settings, Syntax syntax, Text keys, const Variables* host) {
  const KeyPatterns patterns(keys);
  if (settings.starts_with("\xef\xbb\xbf")) settings.remove_prefix(3);
  Excerpt excerpt{.host = host};
  switch (syntax) {
    case Syntax::ini: read_ini(settings, patterns, excerpt); break;
    case Syntax::toml: read_toml(settings, patterns, excerpt); break;
    case Syntax::yaml: read_yaml(settings, patterns, excerpt); break;
    case Syntax::yarn: read_yarn(settings, patterns, excerpt); break;
    case Syntax::xml: read_xml(settings, patterns, excerpt); break;
    case Syntax::gradle: read_gradle(settings, excerpt); break;
  }
  excerpt.host = nullptr;
  return excerpt;
}

void Excerpt::set_mistake(std::size_t line) {
  line = std::max<std::size_t>(line, 1);
  *this = {
      .text = "] devbox left out these settings, whose file on the host has a mistake in line " +
              std::to_string(line) + '\n',
      .mistaken_line = line};
}

std::optional<std::string> Excerpt::take(const KeyPatterns& key, Text value, std::size_t table) {
  std::string real = host != nullptr ? expanded(value, *host) : std::string(value);
  Fate fate = key.fate_of(real);
  if ((fate == Fate::kept || fate == Fate::stand_in) &&
      std::ranges::any_of(key.path(), names_token))
    fate = Fate::ignored;
  // An alias or a list of flags can hold anything.
  const bool has_flags = real.starts_with('-') || real.find(" -") != Text::npos;
  if (fate == Fate::kept && has_flags && setting_holds_token(real)) fate = Fate::left_out;
  settings.push_back({key.path(), real, table, fate});
  if (fate == Fate::stand_in) {
    const Text name = value.starts_with("${") && value.find('}') == value.size() - 1
                          ? variable_name(value.substr(2, value.size() - 3))
                          : Text();
    if (name.empty()) return std::string(registry_stand_in);
    // A secret of that name puts its own stand-in there.
    return "${" + references.emplace_back(name) + '}';
  }
  if (fate != Fate::kept) return std::nullopt;
  Excerpt clean = of_value(real);
  if (settings.back().use_of_urls() == Setting::Use::none) return std::move(clean.text);
  std::ranges::move(clean.urls, std::back_inserter(urls));
  std::ranges::move(clean.url_users, std::back_inserter(url_users));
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
    if (before.ends_with("https") || before.ends_with("http")) {
      excerpt.urls.push_back((before.ends_with('s') ? "https" : "http") + rest);
      if (const std::size_t user = end_of_user(after); user != Text::npos)
        excerpt.url_users.emplace_back(excerpt.urls.back(), after.substr(0, user));
    }
    (excerpt.text += before) += rest;
    value.remove_prefix(end);
  }
  excerpt.text += value;
  return excerpt;
}

}  // namespace devbox::config
