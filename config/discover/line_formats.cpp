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

/// pip's values go on in deeper lines.
bool continues(Text first, Text line) {
  return indent_of(line) > indent_of(first) && line.find("://") <= line.find('=');
}

}  // namespace

Excerpt ini_excerpt(Text settings, const KeyPatterns& keys) {
  const std::vector<Text> lines = lines_without_comments(settings);
  Excerpt excerpt;
  KeyPatterns section = keys;
  std::string unwritten_heading;
  for (std::size_t at = 0; at < lines.size();) {
    const Text line = lines[at++];
    if (line[indent_of(line)] == '[') {
      section = keys.below(unquoted(line));
      unwritten_heading = std::string(line) + '\n';
      continue;
    }
    // pip also takes a colon, which npm's keys contain.
    const std::size_t colon = line.ends_with(':') ? line.size() - 1 : line.find(": ");
    const std::size_t end = std::min(line.find('='), colon);
    if (end == Text::npos) continue;
    std::string value(line.substr(end + 1));
    while (at < lines.size() && continues(line, lines[at]))
      (value += ' ') += sys::trim(lines[at++]);
    if (!section.below(unquoted(line.substr(0, end))).keeps_value()) continue;
    excerpt.text += std::exchange(unwritten_heading, {});
    excerpt.text += std::string(line.substr(0, end + 1)) + excerpt.take(value) + '\n';
  }
  return excerpt;
}

Excerpt yarn_excerpt(Text settings, const KeyPatterns& keys) {
  Excerpt excerpt;
  for (const Text line : lines_without_comments(settings)) {
    const std::size_t end = line.find_first_of(" \t");
    if (end == 0 || end == Text::npos) continue;
    const Text key = line.substr(0, line[end - 1] == ':' ? end - 1 : end);
    if (keys.below(unquoted(key)).keeps_value()) excerpt.text += excerpt.take(line) + '\n';
  }
  return excerpt;
}

}  // namespace devbox::config
