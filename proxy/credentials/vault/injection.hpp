#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "config/policy/verdict.hpp"
#include "proxy/credentials/aws/key.hpp"
#include "proxy/http/failure.hpp"
#include "proxy/http/message.hpp"

namespace devbox::proxy::credentials {

/// A credential that is bound to the host of one request.
struct Binding {
  bool is_parameter() const { return !query.empty() || !form.empty(); }

  std::string_view name;
  std::string_view header;
  std::string_view mark;   ///< Its stand-in, or the part that all its stand-ins share.
  std::string_view value;  ///< Empty while there is none.
  bool pin;
  /// With either of these, the value goes into no header.
  std::string_view query = {};
  std::string_view form = {};
  /// Set for a key that signs. It has no `value`, and `mark` is the stand-in of its id.
  const aws::Key* key = nullptr;
  std::string_view cookie = {};  ///< One that carries it too, if it has a name.
  bool passes_pin = true;  ///< False for a token that may be a stranger's key, shown by the host.
};

/// The refusal for a request that shows a credential other than those of `bindings`, if one of them
/// is pinned.
std::optional<Failure> check_pins(const Head& request, std::span<const Binding> bindings);

/// The same for the fields of a URL-encoded form.
std::optional<Failure> check_form_pins(std::string_view form, std::span<const Binding> bindings);

/// Whether real values may go into `request`.
bool may_carry_secrets(config::Protocol protocol, const Head& request);

/// Puts each value where its stand-in is the credential in its own header, Basic included, or
/// is its own cookie.
void inject(Head& request, std::span<const Binding> bindings);

/// Puts each value where its stand-in is the whole of its own parameter in `text`, a query or a
/// form. `name` is `Binding::query` or `Binding::form`. Returns one of those used, or null.
const Binding* inject_parameters(std::string& text, std::span<const Binding> bindings,
                                 std::string_view Binding::* name);

/// Takes the cookies out of a request to a pinned host, unless they are the bound credential. They
/// may be a login, but honest clients return harmless ones unasked, so they are not refused.
void drop_cookies(Head& request, std::span<const Binding> bindings);

/// Takes out of a pinned host's reply the cookies and credentials that the pin would not let back
/// in. They are of use only to a thief.
void drop_sessions(Head& reply, std::span<const Binding> bindings);
/// Whether `drop_sessions` has anything to look at.
bool may_open_session(const Head& reply);

}  // namespace devbox::proxy::credentials
