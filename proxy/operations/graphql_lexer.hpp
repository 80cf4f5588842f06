#pragma once

#include <string_view>

namespace devbox::proxy::operations {

struct Token {
  enum class Kind { end, mark, name, number, string, block_string };

  Kind kind = Kind::end;
  std::string_view text = {};  ///< A string's is what stands between its quotes.
};

/// Takes the next token off a GraphQL document (section 2.1 of the specification). Throws
/// `Unreadable` at what is none, and where servers disagree on the end of a comment or a string.
Token take_token(std::string_view& document);

}  // namespace devbox::proxy::operations
