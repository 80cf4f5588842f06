#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "config/policy/host.hpp"
#include "proxy/http/message.hpp"

namespace devbox::proxy::credentials {

/// What an origin gives in exchange for a secret.
struct IssuedToken {
  /// What its name is the name of, and so where a client may send it back.
  enum class Place { parameter, header, cookie };

  bool refreshes() const;

  std::string value;
  std::string_view written;  ///< Where it first stands in the reply, with its escapes.
  std::string name = {};
  Place place = Place::parameter;
};

struct TokenSearch {
  /// In a login's reply, each value counts that is secret by its name or its look. Other replies
  /// are full of keys and cursors, so there a value needs both, or a token's form.
  bool is_login = false;
  std::size_t most = 0;  ///< The search stops after so many.
  /// Whether the proxy would put a token back into an HTTPS URL of this server.
  std::function<bool(const config::Authority&)> is_bound = {};
  /// Whether only access, refresh and ID tokens count.
  bool standard_only = false;
};

/// The tokens in `body`, in their order, at any depth of JSON, XML or a form: the client may choose
/// among those.
std::vector<IssuedToken> issued_tokens(std::string_view body, const TokenSearch& search);
/// The same in the value of one field of a reply's head.
std::vector<IssuedToken> issued_tokens(Field field, const TokenSearch& search);

}  // namespace devbox::proxy::credentials
