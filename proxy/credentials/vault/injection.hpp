#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "proxy/http/failure.hpp"
#include "proxy/http/message.hpp"

namespace devbox::proxy::credentials {

/// A credential that is bound to the host of one request.
struct Binding {
  std::string_view name;
  std::string_view header;
  std::string_view mark;   ///< Its stand-in, or the part that all its stand-ins share.
  std::string_view value;  ///< Empty while there is none.
  bool pin;
};

/// The refusal for a request that shows a credential other than those of `bindings`, if one of them
/// is pinned.
std::optional<Failure> check_pins(const Head& request, std::span<const Binding> bindings);

/// Puts each value where its stand-in is the credential in its own header, Basic included.
void inject(Head& request, std::span<const Binding> bindings);

/// Takes the cookies out of a request to a pinned host, unless they are the bound credential. They
/// may be a login, but honest clients return harmless ones unasked, so they are not refused.
void drop_cookies(Head& request, std::span<const Binding> bindings);

}  // namespace devbox::proxy::credentials
