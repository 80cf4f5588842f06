#include "proxy/credentials/vault/issued_tokens.hpp"

#include <algorithm>
#include <utility>

#include "config/limits.hpp"
#include "proxy/credentials/secrecy.hpp"
#include "proxy/credentials/stand_in.hpp"
#include "proxy/encoding/form.hpp"
#include "proxy/encoding/unescape.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::credentials {
namespace {

using Text = std::string_view;
using Place = IssuedToken::Place;
namespace limits = config::limits;

constexpr std::size_t longest_name = 64;
/// With room for escapes. What is longer still is too long for a secret in any case.
constexpr std::size_t longest_written = 6 * limits::secret_bytes + 6;

constexpr Text token_endings =
    "token jwt ticket secret bearer auth authorization apikey accesskey secretkey sessionkey";
/// Such a value opens nothing, and the client has to compute with it or send it back in a body.
constexpr Text cursor_words =
    "page paging pagination next prev cursor continu scroll sync delta resum idempoten csrf xsrf";

/// The same for access_token, accessToken and Access-Token.
std::string letters_of(Text name) {
  std::string letters = sys::lowercase(name.substr(0, longest_name));
  std::erase_if(letters, [](char c) { return c < 'a' || c > 'z'; });
  return letters;
}

bool holds_any(Text letters, Text words) {
  return std::ranges::any_of(sys::split(words, ' '),
                             [&](Text word) { return letters.find(word) != Text::npos; });
}

bool is_standard(Text name) {
  return has_token("accesstoken,refreshtoken,idtoken", letters_of(name));
}

bool has_size_of_token(Text value) {
  return value.size() >= limits::shortest_secret_bytes && value.size() <= limits::secret_bytes;
}

/// By its name and its look, or as a JWT or a key with a vendor's prefix.
bool is_plainly_token(Text name, Text value) {
  if (!has_size_of_token(value) || !looks_random(value) || value.find("://") != Text::npos)
    return false;
  const std::string letters = letters_of(name);
  const auto ends_it = [&](Text ending) { return letters.ends_with(ending); };
  return !holds_any(letters, cursor_words) &&
         (public_prefix(value) > 0 || std::ranges::any_of(sys::split(token_endings, ' '), ends_it));
}

/// The client has to read a URL or a date, whatever its name.
bool may_be_token(Text name, Text value) {
  const bool is_date = value.size() > 10 && value[4] == '-' && value[7] == '-' && value[10] == 'T';
  return has_size_of_token(value) && !is_date && value.find("://") == Text::npos &&
         is_secret(name.substr(0, longest_name), value);
}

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
  if (written.find('\\') == Text::npos) return std::string(written);
  return unescape(Reading::of(written, {0, written.size()}), Escapes::json).text;
}

/// Takes the value off `rest`, which starts right after its name.
IssuedToken take_value(Text& rest) {
  Text written;
  const auto take_until = [&](Text marks) {
    const Text taken = rest.substr(0, rest.find_first_of(marks));
    rest.remove_prefix(taken.size());
    return written = sys::trim(taken).substr(0, longest_written);
  };
  if (take(rest, '=')) return {form_decoded(take_until("&\"< \r\n")), written};
  if (take(rest, '>')) return {std::string(take_until("<")), written};
  if (!take(rest, '"') || !take(rest, ':') || !take(rest, '"')) return {};
  take_until("\"");
  return {json_decoded(written), written};
}

bool overlap(Text a, Text b) { return a.begin() < b.end() && b.begin() < a.end(); }

/// The first URL in `text` that has parameters in its query or fragment. Empty if there is none.
Text first_url(Text text) {
  constexpr Text bounds = "\"'<> \t\r\n";
  for (std::size_t mark = text.find_first_of("?#"), end = 0; mark != Text::npos;
       mark = text.find_first_of("?#", end)) {
    const std::size_t word = text.find_last_of(bounds, mark) + 1;
    end = std::min(text.find_first_of(bounds, mark), text.size());
    const Text before = text.substr(word, mark - word);
    const std::size_t scheme_end = std::min(before.find(":/"), before.find(":\\/"));
    // In a form it follows its field's name.
    const std::size_t start = word + (before.substr(0, scheme_end).find_last_of("=&(") + 1);
    const Text url = text.substr(start, end - start);
    // A token may have these marks too.
    const bool has_place = scheme_end != Text::npos || url.find_first_of("/\\?#") == 0;
    if (has_place && url.find('=') != Text::npos) return url;
  }
  return {};
}

/// Takes the next `name=value` off a query or a fragment, which may stand in JSON or XML.
Parameter take_url_parameter(Text& rest) {
  std::size_t end = rest.find_first_of("&#?\\");
  while (end != Text::npos && rest[end] == '\\' && !rest.substr(end).starts_with("\\u0026") &&
         (rest.substr(end).starts_with("\\/") || rest.substr(end).starts_with("\\u"))) {
    end = rest.find_first_of("&#?\\", end + 1);
  }
  Text pair = rest.substr(0, end);
  rest.remove_prefix(pair.size());
  const std::size_t mark = rest.starts_with("\\u0026") ? 6 : rest.starts_with("&amp;") ? 5 : 1;
  rest.remove_prefix(std::min(mark, rest.size()));
  const std::size_t sign = pair.find('=');
  if (sign == Text::npos) return {};
  return {pair.substr(0, sign), pair.substr(sign + 1, longest_written)};
}

class Finder {
 public:
  explicit Finder(const TokenSearch& search) : search_(search) {}

  /// `read_rest` gets what lies between the URLs.
  void read(Text text, const std::function<void(Text)>& read_rest) {
    for (Text url = first_url(text); !url.empty() && !is_full(); url = first_url(text)) {
      read_rest(Text(text.begin(), url.begin()));
      read_url(url);
      text = Text(url.end(), text.end());
    }
    read_rest(text);
  }

  void read_standard_names(Text text) {
    constexpr Text ending = "token";
    const std::string lower = sys::lowercase(text);
    for (std::size_t at = lower.find(ending); at != Text::npos && !is_full();) {
      Text rest = text.substr(at + ending.size());
      for (const char* word : {"access", "refresh", "id"}) {
        if (!ends_in_word(Text(lower).substr(0, at), word)) continue;
        IssuedToken token = take_value(rest);
        token.name = std::string(word) + "_token";
        add(std::move(token));
      }
      at = lower.find(ending, text.size() - rest.size());
    }
  }

  /// Goes through the pieces between the marks of all three formats. Each is named by the one
  /// before.
  void read_other_names(Text text) {
    Text previous;
    for (std::size_t at = 0, end = 0; at < text.size() && !is_full(); at = end + 1) {
      end = std::min(text.find_first_of("\"<>&\n", at), text.size());
      const char mark = at == 0 ? '&' : text[at - 1];
      Text piece = sys::trim(text.substr(at, end - at));
      if (piece.empty() || piece == ":") continue;
      Text name = std::exchange(previous, piece);
      if (mark == '<' || piece.starts_with(':')) continue;
      const std::size_t sign = mark == '"' || mark == '>' ? Text::npos : piece.find('=');
      const bool is_field = piece.find_first_not_of('=', sign) != Text::npos;
      if (is_field) name = piece.substr(0, sign);
      // Or after the scheme, in "Bearer TOKEN".
      piece.remove_prefix((is_field ? sign : piece.rfind(' ')) + 1);
      std::string value = is_field ? form_decoded(piece) : json_decoded(piece);
      if (search_.is_login ? may_be_token(name, value) : is_plainly_token(name, value))
        add({std::move(value), piece, std::string(name.substr(0, longest_name))});
    }
  }

  /// Even a login's head is full of values that look random, such as the id of the request.
  void read_header(Text name, Text value) {
    value.remove_prefix(value.rfind(' ') + 1);
    if (is_plainly_token(name, value) || (is_standard(name) && has_size_of_token(value)))
      add({std::string(value), value, std::string(name), Place::header});
  }

  void read_cookie(Text field) {
    const Text pair = field.substr(0, field.find(';'));
    const std::size_t sign = pair.find('=');
    if (sign == Text::npos) return;
    const Text name = sys::trim(pair.substr(0, sign));
    Text value = sys::trim(pair.substr(sign + 1));
    if (value.size() > 2 && value.starts_with('"')) value = value.substr(1, value.size() - 2);
    const std::string letters = letters_of(name);
    const bool is_session =
        search_.is_login || holds_any(letters, "sess auth") || letters.ends_with("sid");
    if (is_plainly_token(name, value) ||
        (is_session && !holds_any(letters, cursor_words) && may_be_token("session", value))) {
      add({std::string(value), value, std::string(name), Place::cookie});
    }
  }

  std::vector<IssuedToken> finish() {
    std::ranges::sort(tokens_, {}, [](const IssuedToken& token) { return token.written.data(); });
    return std::move(tokens_);
  }

 private:
  bool is_full() const { return tokens_.size() >= search_.most; }

  void add(IssuedToken token) {
    const auto is_it = [&](const IssuedToken& other) {
      return other.value == token.value || overlap(other.written, token.written);
    };
    if (token.value.size() >= limits::shortest_secret_bytes && !is_full() &&
        std::ranges::none_of(tokens_, is_it)) {
      tokens_.push_back(std::move(token));
    }
  }

  /// Whether the client fetches `place` from a server that would get a stand-in as it is.
  bool leads_away(Text place) const {
    const std::string url = sys::lowercase(json_decoded(place.substr(0, longest_written)));
    const bool is_secure = url.starts_with("https://") || url.starts_with("//");
    if (!is_secure && !url.starts_with("http://")) return false;
    const Text rest = Text(url).substr(url.find("//") + 2);
    const auto server = config::Authority::parse(rest.substr(0, rest.find('/')));
    if (!server) return true;
    const auto& address = server->host.address();
    if (server->host.text() == "localhost" ||
        (address && config::special_kind(*address) == "loopback")) {
      return false;
    }
    return !is_secure || !search_.is_bound || !search_.is_bound(*server);
  }

  /// What signs a download has to stay. Each download has its own, so even on a bound host only a
  /// login's is worth a stand-in.
  void read_url(Text url) {
    Text rest = url.substr(url.find_first_of("?#"));
    const Text fragment = rest.substr(std::min(rest.find('#'), rest.size()));
    const bool is_away = leads_away(Text(url.begin(), rest.begin()));
    while (!rest.empty() && !is_full()) {
      const bool is_sent = rest.size() >= fragment.size();
      const auto [name, written] = take_url_parameter(rest);
      if (written.size() < limits::shortest_secret_bytes) continue;
      std::string value = form_decoded(json_decoded(written));
      bool counts = is_standard(name);
      if (is_sent && is_away) {
        counts = counts && (search_.is_login || letters_of(name) != "accesstoken");
      } else if (search_.is_login) {
        // The client compares these two with what it has sent.
        counts = counts || (!has_token("state,nonce", name) && may_be_token(name, value));
      } else if (!is_sent && !search_.standard_only) {
        counts = counts || is_plainly_token(name, value);
      }
      if (counts) add({std::move(value), written, form_decoded(name.substr(0, longest_name))});
    }
  }

  const TokenSearch& search_;
  std::vector<IssuedToken> tokens_;
};

}  // namespace

bool IssuedToken::refreshes() const { return holds_any(letters_of(name), "refresh"); }

std::vector<IssuedToken> issued_tokens(Text body, const TokenSearch& search) {
  Finder finder(search);
  finder.read(body, [&](Text rest) {
    finder.read_standard_names(rest);
    if (!search.standard_only) finder.read_other_names(rest);
  });
  return finder.finish();
}

std::vector<IssuedToken> issued_tokens(Field field, const TokenSearch& search) {
  Finder finder(search);
  if (sys::equals_ignoring_case(field.name, "Set-Cookie")) {
    finder.read_cookie(field.value);
  } else {
    finder.read(field.value, [&](Text rest) { finder.read_header(field.name, rest); });
  }
  return finder.finish();
}

}  // namespace devbox::proxy::credentials
