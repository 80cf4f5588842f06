#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace devbox::proxy::credentials {

/// What an OAuth endpoint gives in exchange for a secret.
struct IssuedToken {
  std::string value;
  std::string_view written;  ///< Where it first stands in the reply, with its escapes.
  bool refreshes = false;    ///< It goes back in a form, where the others go in a header.
};

enum class TokenNames {
  standard,  ///< Access, refresh and ID tokens. Other replies than a login's are full of keys.
  any,       ///< Also each value that is secret by its name or its look.
};

/// The tokens in `reply`, in their order, at any depth of JSON, XML or a form: the client may
/// choose among those. It stops after `most`.
std::vector<IssuedToken> issued_tokens(std::string_view reply, TokenNames names, std::size_t most);

}  // namespace devbox::proxy::credentials
