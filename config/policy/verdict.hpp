#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "config/policy/network_settings.hpp"
#include "config/policy/operation.hpp"

namespace devbox::config {

enum class Protocol { http, https, tcp, udp, dns };

std::string_view name(Protocol protocol);

/// Something the sandbox wants to reach. A view: it owns nothing.
struct Access {
  Protocol protocol;
  const Host& host;
  std::uint16_t port;
  std::string_view method;  ///< HTTP only.
  std::string_view target;  ///< HTTP only: path and query as the client wrote them, or "*".
  Operations operations = {};
};

enum class Reason {
  allow_rule,
  mode_all,  ///< Allowed: mode `all`, and no deny names it.
  deny_rule,
  telemetry,             ///< Denied by a built-in rule, as expected.
  no_rule,               ///< Denied because nothing allows it: the case that `unknown` decides.
  mode,                  ///< Denied: the mode has no egress.
  ambiguous_path,        ///< Denied: an origin could read the path as one that is not allowed.
  not_inspectable,       ///< Denied: a tunnel would hide the host's path or method denies.
  unreadable_operation,  ///< Denied: a rule depends on operations that are not known.
  max_allow,             ///< Denied: it lies beyond the organisation's ceiling.
  private_address,       ///< Denied: the address is not public and has no grant.
};

/// The stable code that the log stores.
std::string_view name(Reason reason);

/// The views live as long as the policy that gave the verdict.
struct Verdict {
  bool allowed;
  Reason reason;
  std::string_view rule;        ///< The deciding rule as written (`@npm` for a preset's), or empty.
  std::string_view source;      ///< Where it is written: "FILE:LINE", "--allow", "profile claude".
  bool partly_allowed = false;  ///< Denied, but other methods or paths of the host are allowed.
  Mode highest_mode = Mode::all;    ///< With `Reason::mode`: how far a flag could raise it.
  std::string_view operation = {};  ///< The word of the access that was denied, if one was.
};

/// One sentence on why, naming the rule and its source.
std::string explain(const Access& access, const Verdict& verdict);

/// A rule that allows `access`: for its method and path alone if `narrow`, else for its host.
std::string rule_for(const Access& access, bool narrow);

/// One line on how to permit a denied access: the `devbox allow` command where that would do it.
std::string remedy(const Access& access, const Verdict& verdict);

}  // namespace devbox::config
