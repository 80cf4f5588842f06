#include "proxy/packages/json_items.hpp"

#include <algorithm>
#include <utility>

#include "config/limits.hpp"
#include "proxy/encoding/unescape.hpp"

namespace devbox::proxy::packages {
namespace {

using Text = std::string_view;

void skip_space(Text& text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

bool take(Text& text, char mark) {
  skip_space(text);
  if (!text.starts_with(mark)) return false;
  text.remove_prefix(1);
  return true;
}

/// The place of the quote that closes the one at `start`.
std::size_t closing_quote(Text text, std::size_t start) {
  for (std::size_t at = text.find('"', start + 1); at != Text::npos; at = text.find('"', at + 1)) {
    const std::size_t backslashes = at - 1 - text.find_last_not_of('\\', at - 1);
    if (backslashes % 2 == 0) return at;
  }
  return Text::npos;
}

/// Zero if `text` starts with no whole value.
std::size_t value_size(Text text) {
  if (text.empty() || Text("\"[{").find(text[0]) == Text::npos)
    return std::min(text.find_first_of(",:]} \t\r\n"), text.size());
  std::size_t depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') at = closing_quote(text, at);
    if (at == Text::npos) break;
    if (c == '[' || c == '{') ++depth;
    if (c == ']' || c == '}') --depth;
    if (depth == 0) return at + 1;
  }
  return 0;
}

Text take_value(Text& text) {
  skip_space(text);
  const Text value = text.substr(0, value_size(text));
  text.remove_prefix(value.size());
  return value;
}

}  // namespace

JsonItems::JsonItems(Text text) : rest_(text) {
  if (rest_.starts_with("\xef\xbb\xbf")) rest_.remove_prefix(3);
  if (take(rest_, '{')) {
    closer_ = '}';
  } else if (take(rest_, '[')) {
    closer_ = ']';
  }
}

std::optional<JsonItem> JsonItems::stop() {
  closer_ = 0;
  return std::nullopt;
}

std::optional<JsonItem> JsonItems::next() {
  if (closer_ == 0) return std::nullopt;
  complete_ = take(rest_, closer_);
  if (complete_ || (!std::exchange(first_, false) && !take(rest_, ','))) return stop();
  const Text first = take_value(rest_);
  JsonItem item{first, {}, first};
  if (closer_ == '}') {
    if (!first.starts_with('"') || !take(rest_, ':')) return stop();
    item.name = json_text(first);
    item.value = take_value(rest_);
    item.whole = Text(first.begin(), rest_.begin());
  }
  if (item.value.empty()) return stop();
  return item;
}

// Names, versions, dates and URLs are short.
std::string json_text(Text value) {
  if (value.size() < 2 || value[0] != '"' || value.size() > config::limits::head_bytes) return {};
  if (value.find('\\') == Text::npos) return std::string(value.substr(1, value.size() - 2));
  return unescape(Reading::of(value, {1, value.size() - 1}), Escapes::json).text;
}

Text json_member(Text object, Text name) {
  Text found;
  for (JsonItems items(object); const auto item = items.next();) {
    if (item->name == name) found = item->value;
  }
  return found;
}

}  // namespace devbox::proxy::packages
