#include "proxy/credentials/vault/issued_tokens.hpp"

#include <algorithm>
#include <utility>

#include "config/limits.hpp"
#include "proxy/credentials/secrecy.hpp"
#include "proxy/encoding/form.hpp"
#include "proxy/encoding/unescape.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::credentials {
namespace {

using Text = std::string_view;

/// Whether `text` ends in `word`, as the first part of a name such as access_token or accessToken.
bool ends_in_word(Text text, Text word) {
  if (text.ends_with('_') || text.ends_with('-')) text.remove_suffix(1);
  if (!text.ends_with(word)) return false;
  text.remove_suffix(word.size());
  return text.empty() || Text("\"&<_ \n").find(text.back()) != Text::npos;
}

bool take(Text& text, char mark) {
  const std::size_t at = text.find_first_not_of(" \t\r\n");
  if (at == Text::npos || text[at] != mark) return false;
  text.remove_prefix(at + 1);
  return true;
}

std::string json_decoded(Text written) {
  return unescape(Reading::of(written, {0, written.size()}), Escapes::json).text;
}

/// Takes the value off `rest`, which starts right after its name.
IssuedToken take_value(Text& rest) {
  Text written;
  const auto take_until = [&](Text marks) {
    const Text taken = rest.substr(0, rest.find_first_of(marks));
    rest.remove_prefix(taken.size());
    // With room for escapes. What is longer still is too long for a secret in any case.
    return written = sys::trim(taken).substr(0, 6 * config::limits::secret_bytes + 6);
  };
  if (take(rest, '=')) return {form_decoded(take_until("&\"< \r\n")), written};
  if (take(rest, '>')) return {std::string(take_until("<")), written};
  if (!take(rest, '"') || !take(rest, ':') || !take(rest, '"')) return {};
  take_until("\"");
  return {json_decoded(written), written};
}

void add_once(std::vector<IssuedToken>& tokens, IssuedToken token) {
  if (token.value.size() >= config::limits::shortest_secret_bytes &&
      std::ranges::count(tokens, token.value, &IssuedToken::value) == 0) {
    tokens.push_back(std::move(token));
  }
}

std::vector<IssuedToken> standard_tokens(Text reply, std::size_t most) {
  constexpr Text ending = "token";
  const std::string lower = sys::lowercase(reply);
  std::vector<IssuedToken> tokens;
  for (std::size_t at = lower.find(ending); at != Text::npos && tokens.size() < most;) {
    const Text before = Text(lower).substr(0, at);
    Text rest = reply.substr(at + ending.size());
    const bool refreshes = ends_in_word(before, "refresh");
    if (refreshes || ends_in_word(before, "access") || ends_in_word(before, "id")) {
      IssuedToken token = take_value(rest);
      token.refreshes = refreshes;
      add_once(tokens, std::move(token));
    }
    at = lower.find(ending, reply.size() - rest.size());
  }
  return tokens;
}

/// The client has to read a URL or a date, whatever its name.
bool is_token(Text name, Text value) {
  constexpr std::size_t longest_name = 64;
  const bool is_date = value.size() > 10 && value[4] == '-' && value[7] == '-' && value[10] == 'T';
  return value.size() >= config::limits::shortest_secret_bytes &&
         value.size() <= config::limits::secret_bytes && !is_date &&
         value.find("://") == Text::npos && is_secret(name.substr(0, longest_name), value);
}

bool overlap(Text a, Text b) { return a.begin() < b.end() && b.begin() < a.end(); }

/// Goes through the pieces between the marks of all three formats. Each is named by the one before.
void add_other_tokens(std::vector<IssuedToken>& tokens, Text reply, std::size_t most) {
  Text previous;
  for (std::size_t at = 0, end = 0; at < reply.size() && tokens.size() < most; at = end + 1) {
    end = std::min(reply.find_first_of("\"<>&\n", at), reply.size());
    const char mark = at == 0 ? '&' : reply[at - 1];
    Text piece = sys::trim(reply.substr(at, end - at));
    if (piece.empty() || piece == ":") continue;
    Text name = std::exchange(previous, piece);
    if (mark == '<' || piece.starts_with(':')) continue;
    const std::size_t sign = mark == '"' || mark == '>' ? Text::npos : piece.find('=');
    const bool is_field = piece.find_first_not_of('=', sign) != Text::npos;
    if (is_field) name = piece.substr(0, sign);
    // Or after the scheme, in "Bearer TOKEN".
    piece.remove_prefix((is_field ? sign : piece.rfind(' ')) + 1);
    std::string value = is_field ? form_decoded(piece) : json_decoded(piece);
    const auto has_it = [&](const IssuedToken& token) { return overlap(token.written, piece); };
    if (is_token(name, value) && std::ranges::none_of(tokens, has_it))
      add_once(tokens, {std::move(value), piece});
  }
}

}  // namespace

std::vector<IssuedToken> issued_tokens(Text reply, TokenNames names, std::size_t most) {
  std::vector<IssuedToken> tokens = standard_tokens(reply, most);
  if (names == TokenNames::any) add_other_tokens(tokens, reply, most);
  std::ranges::sort(tokens, {}, [](const IssuedToken& token) { return token.written.data(); });
  return tokens;
}

}  // namespace devbox::proxy::credentials
