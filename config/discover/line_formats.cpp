#include <algorithm>
#include <utility>

#include "config/discover/formats.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Text = std::string_view;

std::string unquoted(Text name) {
  std::string plain(sys::trim(name));
  std::erase_if(plain, [](char c) { return Text("\"'[]").find(c) != Text::npos; });
  return plain;
}

std::size_t indent_of(Text line) { return line.find_first_not_of(" \t"); }

std::vector<Text> lines_without_comments(Text settings) {
  std::vector<Text> lines;
  for (Text line : sys::split(settings, '\n')) {
    line = line.substr(0, std::min({line.find(" #"), line.find("\t#"), line.find(" ;")}));
    const Text words = sys::trim(line);
    if (words.empty() || words[0] == '#' || words[0] == ';') continue;
    lines.push_back(line.substr(0, indent_of(line) + words.size()));
  }
  return lines;
}

/// A stray line may be a pasted token, which is no two lower-case words.
bool is_name(Text word) {
  return word.find('-') != Text::npos &&
         word.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") == Text::npos;
}

/// pip's values go on in deeper lines.
bool continues(Text first, Text line) {
  return indent_of(line) > indent_of(first) && line.find("://") <= line.find('=');
}

/// Takes the value that `line` has from `start` on, and gives the line back in the same style.
std::string taken_line(Text line, std::size_t start, const KeyPatterns& key, Excerpt& excerpt) {
  Text value = sys::trim(line.substr(start));
  const bool quoted =
      value.size() > 1 && (value[0] == '"' || value[0] == '\'') && value.back() == value[0];
  if (quoted) value = value.substr(1, value.size() - 2);
  const auto kept = excerpt.take(key, value, excerpt.tables);
  if (!kept) return {};
  const std::size_t begin = value.empty() && !quoted ? line.size() : value.data() - line.data();
  return std::string(line.substr(0, begin)) + *kept +
         std::string(line.substr(begin + value.size())) + '\n';
}

}  // namespace

void read_ini(Text settings, const KeyPatterns& keys, Excerpt& excerpt) {
  const std::vector<Text> lines = lines_without_comments(settings);
  KeyPatterns section = keys;
  std::string unwritten_heading;
  for (std::size_t at = 0; at < lines.size();) {
    const Text first = lines[at++];
    if (first[indent_of(first)] == '[') {
      section = keys.below(unquoted(first));
      unwritten_heading = std::string(first) + '\n';
      ++excerpt.tables;
      continue;
    }
    // pip also takes a colon, which npm's keys contain.
    const std::size_t colon = first.ends_with(':') ? first.size() - 1 : first.find(": ");
    const std::size_t end = std::min(first.find('='), colon);
    std::string line(first);
    if (end == Text::npos) {
      // To npm, a name alone is a switch that is on.
      if (!is_name(sys::trim(first))) continue;
      line += "=true";
    }
    while (end != Text::npos && at < lines.size() && continues(first, lines[at]))
      (line += ' ') += sys::trim(lines[at++]);
    const Text name = first.substr(0, end);
    const std::string kept =
        taken_line(line, name.size() + 1, section.below(unquoted(name)), excerpt);
    if (!kept.empty()) excerpt.text += std::exchange(unwritten_heading, {}) + kept;
  }
}

void read_yarn(Text settings, const KeyPatterns& keys, Excerpt& excerpt) {
  for (const Text line : lines_without_comments(settings)) {
    const std::size_t end = line.find_first_of(" \t");
    if (end == 0 || end == Text::npos) continue;
    const Text key = line.substr(0, line[end - 1] == ':' ? end - 1 : end);
    excerpt.text += taken_line(line, end, keys.below(unquoted(key)), excerpt);
  }
}

}  // namespace devbox::config
