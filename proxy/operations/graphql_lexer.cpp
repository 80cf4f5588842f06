#include "proxy/operations/graphql_lexer.hpp"

#include <algorithm>

#include "proxy/operations/findings.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::operations {
namespace {

using Kind = Token::Kind;
using Text = std::string_view;

constexpr Text byte_order_mark = "\xef\xbb\xbf";
constexpr Text block_quote = R"(""")";

using sys::is_digit;
bool is_letter(char c) { return (sys::to_lower(c) >= 'a' && sys::to_lower(c) <= 'z') || c == '_'; }
bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' && c != '\t'; }

Text take(Text& text, std::size_t size) {
  const Text taken = text.substr(0, size);
  text.remove_prefix(taken.size());
  return taken;
}

Text take_while(Text& text, auto fits) {
  return take(text, static_cast<std::size_t>(std::ranges::find_if_not(text, fits) - text.begin()));
}

/// Only a line feed ends a comment for every server. Other line breaks do so for some.
void skip_comment(Text& text) {
  Text comment = take(text, text.find('\n'));
  if (comment.ends_with('\r')) comment.remove_suffix(1);
  const auto has = [&](Text mark) { return comment.find(mark) != Text::npos; };
  if (std::ranges::any_of(comment, is_control) || has("\u2028") || has("\u2029") || has("\xc2\x85"))
    throw Unreadable("a comment in its document has an unusual line break");
}

void skip_ignored(Text& text) {
  for (;;) {
    take(text, text.find_first_not_of(" \t\r\n,"));
    if (text.starts_with('#')) {
      skip_comment(text);
    } else if (text.starts_with(byte_order_mark)) {
      take(text, byte_order_mark.size());
    } else {
      return;
    }
  }
}

Token take_block_string(Text& text) {
  take(text, block_quote.size());
  for (std::size_t at = text.find(block_quote); at != Text::npos;
       at = text.find(block_quote, at + block_quote.size())) {
    const Text content = text.substr(0, at);
    // Some servers take two backslashes for one, and some end the string at the last quote.
    if (content.ends_with("\\\\") || text.substr(at + block_quote.size()).starts_with('"')) break;
    if (content.ends_with('\\')) continue;
    take(text, at + block_quote.size());
    return {Kind::block_string, content};
  }
  throw Unreadable("a block string in its document has no clear end");
}

Token take_string(Text& text) {
  take(text, 1);
  for (std::size_t at = 0; at < text.size() && !is_control(text[at]); ++at) {
    if (text[at] == '"') return {Kind::string, take(text, at + 1).substr(0, at)};
    if (text[at] != '\\') continue;
    const Text escape = text.substr(++at);
    if (escape.empty() || Text("\"\\/bfnrtu").find(escape[0]) == Text::npos) break;
    if (escape[0] != 'u') continue;
    const Text digits =
        escape.substr(1).starts_with('{') ? escape.substr(2, 1) : escape.substr(1, 4);
    if (!sys::parse_number(digits, 16)) break;
  }
  throw Unreadable("a string in its document is malformed");
}

}  // namespace

Token take_token(Text& document) {
  skip_ignored(document);
  if (document.empty()) return {};
  if (document.starts_with(block_quote)) return take_block_string(document);
  if (document.starts_with("...")) return {Kind::mark, take(document, 3)};
  const char first = document[0];
  if (first == '"') return take_string(document);
  if (Text("!$():=@[]{}").find(first) != Text::npos) return {Kind::mark, take(document, 1)};
  if (is_letter(first))
    return {Kind::name, take_while(document, [](char c) { return is_letter(c) || is_digit(c); })};
  if (!is_digit(first) && first != '-') throw Unreadable("its document has a stray character");
  return {Kind::number, take_while(document, [](char c) {
            return is_digit(c) || Text("+-.eE").find(c) != Text::npos;
          })};
}

}  // namespace devbox::proxy::operations
