#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "config/policy/secret_settings.hpp"
#include "proxy/credentials/login/tokens.hpp"

/// The texts of a login: the agent's file, and the requests and replies of OAuth (RFC 6749).
namespace devbox::proxy::credentials {

/// The string at `pointer` in the JSON text `document`. Empty if there is none.
std::string string_at(std::string_view document, const std::string& pointer);

/// The tokens in an agent's `file`. Nothing if it is not a JSON object.
std::optional<Tokens> tokens_in_file(const config::Login& login, std::string_view file);

/// `file` with `tokens`, and all else that it holds. A new login gets its initial values too.
std::string file_with_tokens(const config::Login& login, std::string_view file,
                             const Tokens& tokens, bool is_new);

/// The sandbox's `file` with `stand_ins`, and with what is not secret of the login in `host_file`.
std::string file_with_stand_ins(const config::Login& login, std::string_view file,
                                const Tokens& stand_ins, std::string_view host_file);

/// `file` without the login.
std::string file_without(const config::Login& login, std::string_view file);

/// A request to a token URL, in JSON or as a form.
struct Grant {
  static Grant parse(std::string_view body);

  /// The request that redeems the refresh token of `tokens`. It takes only the client's identity
  /// from this one, since other parameters could narrow the login that the host is left with.
  /// A `resource` (RFC 8707) stays if the host's access token is for that already.
  std::string refresh_body(const config::Login& login, const Tokens& tokens) const;
  std::string_view content_type() const;

  bool json = false;
  bool has_scope = false;
  std::string type;
  std::string refresh_token;
  std::string client_id;
  std::string client_secret;
  std::string resource;
};

/// `earlier` as a token URL's `reply` updates it. Nothing if that has no access token.
std::optional<Tokens> tokens_in_reply(std::string_view reply, Tokens earlier);

/// Whether a token URL's error `reply` says that the refresh token is of no more use.
bool voids_refresh_token(std::string_view reply);

/// A token URL's `reply`, which may be empty, with `tokens` in it.
std::string reply_with_tokens(std::string_view reply, const Tokens& tokens);

}  // namespace devbox::proxy::credentials
