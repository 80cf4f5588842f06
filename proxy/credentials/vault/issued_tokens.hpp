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

/// The access, refresh and ID tokens in `reply`, at any depth of JSON, XML or a form: the client
/// may choose among those. It stops after `most`.
std::vector<IssuedToken> issued_tokens(std::string_view reply, std::size_t most);

}  // namespace devbox::proxy::credentials
