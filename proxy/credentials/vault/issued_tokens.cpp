#include "proxy/credentials/vault/issued_tokens.hpp"

#include <algorithm>

#include "config/limits.hpp"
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
  return {unescape(Reading::of(written, {0, written.size()}), Escapes::json).text, written};
}

}  // namespace

std::vector<IssuedToken> issued_tokens(Text reply, std::size_t most) {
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
      if (token.value.size() >= config::limits::shortest_secret_bytes &&
          std::ranges::count(tokens, token.value, &IssuedToken::value) == 0) {
        tokens.push_back(std::move(token));
      }
    }
    at = lower.find(ending, reply.size() - rest.size());
  }
  return tokens;
}

}  // namespace devbox::proxy::credentials
