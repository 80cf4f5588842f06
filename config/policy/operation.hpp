#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/glob.hpp"

/// What a request does, as words of the form `KIND:NAME`. The proxy, the log and rules spell them
/// alike. A name in parentheses is a step of the protocol that has no name of its own.
namespace devbox::config {

/// A protocol on top of HTTP whose requests devbox can read.
enum class Api { mcp, graphql, git };
inline constexpr std::array all_apis{Api::mcp, Api::graphql, Api::git};

/// "MCP", "GraphQL" or "a git push".
std::string_view name(Api api);

struct ApiSet {
  bool has(Api api) const { return (bits >> static_cast<int>(api) & 1) != 0; }
  void add(Api api) { bits |= static_cast<std::uint8_t>(1 << static_cast<int>(api)); }
  bool empty() const { return bits == 0; }

  std::uint8_t bits = 0;
};

/// What is known of one request's operations. A view: it owns nothing.
struct Operations {
  /// For words from the log, or from the user. Only a `method` that has no body can do without.
  static Operations named(std::string_view words, std::string_view method);

  /// The words that a rule has to name: all but the handshake and those of no `Api`.
  std::vector<std::string_view> significant() const;

  std::string_view words;  ///< With a space between them.
  ApiSet read;             ///< `words` has all that a server of these would do.
};

inline constexpr std::string_view push_endpoint = "/git-receive-pack";

/// Takes the first word off `words`.
std::string_view take_word(std::string_view& words);

/// Nothing for a word that is not of a rule's kind, such as a package's.
std::optional<Api> api_of(std::string_view word);

/// Whether every allow rule of the word's `Api` covers it.
bool is_handshake(std::string_view word);

/// The word for a `name` of any bytes. A branch loses its "refs/heads/".
std::string operation_word(std::string_view kind, std::string_view name);

/// The canonical spelling of a rule's `KIND:PATTERN`. Throws `sys::Error`.
std::string parse_operation(std::string_view text);

/// One `KIND:PATTERN` of a rule, in which `*` stands for any text.
class OperationPattern {
 public:
  /// A deny is `broad`: letter case does not matter, `push:` covers deletion too, and a word that
  /// might mean what it names counts.
  OperationPattern(std::string_view canonical, bool broad);

  bool matches(std::string_view word) const;

 private:
  bool matches_ref(std::string_view ref) const;
  bool matches_field(std::string_view field) const;

  std::string kind_;
  bool broad_;
  bool names_whole_ref_;
  Glob name_;
  std::optional<Glob> subject_;  ///< What follows a GraphQL field's slash.
};

}  // namespace devbox::config
