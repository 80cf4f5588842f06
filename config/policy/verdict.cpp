#include "config/policy/verdict.hpp"

#include <fmt/core.h>

#include <array>

#include "config/policy/hints.hpp"
#include "config/policy/path_readings.hpp"
#include "config/policy/rule.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

bool is_web(Protocol protocol) { return protocol == Protocol::http || protocol == Protocol::https; }

std::string authority(const Access& access) {
  const bool usual = access.protocol == Protocol::dns ||
                     (is_web(access.protocol) && (access.port == 80 || access.port == 443));
  return usual ? access.host.url_text() : fmt::format("{}:{}", access.host.url_text(), access.port);
}

std::string allow_command(const Access& access, bool narrow) {
  return "devbox allow " + sys::shell_word(hint_for(access, narrow));
}

bool is_to_localhost(const Access& access) {
  const auto& address = access.host.address();
  return access.host.text() == "localhost" || (address && special_kind(*address) == "loopback");
}

std::string private_remedy(const Access& access) {
  if (is_to_localhost(access)) {
    return fmt::format("To reach the host's own port, run with --host-port {}", access.port);
  }
  return "To permit it, add the address or its range to \"network.private\" in .devbox.json";
}

std::string mode_remedy(const Access& access, const Verdict& verdict) {
  const bool local = is_to_localhost(access) && access.protocol != Protocol::dns &&
                     access.protocol != Protocol::udp;
  if (verdict.highest_mode < (local ? Mode::loopback : Mode::allow)) {
    return "No flag or rule lifts your organisation's max_mode: ask its administrator";
  }
  if (local) return private_remedy(access);
  return "To permit it, run with --proxy, and on the host: " + allow_command(access, false);
}

}  // namespace

std::string_view name(Protocol protocol) {
  return std::array{"http", "https", "tcp", "udp", "dns"}[static_cast<std::size_t>(protocol)];
}

std::string_view name(Reason reason) {
  switch (reason) {
    case Reason::allow_rule: return "allow_rule";
    case Reason::mode_all: return "mode_all";
    case Reason::deny_rule: return "deny_rule";
    case Reason::telemetry: return "telemetry";
    case Reason::no_rule: return "no_rule";
    case Reason::mode: return "mode";
    case Reason::ambiguous_path: return "ambiguous_path";
    case Reason::not_inspectable: return "not_inspectable";
    case Reason::unreadable_operation: return "unreadable_operation";
    case Reason::max_allow: return "max_allow";
    case Reason::private_address: return "private_address";
  }
  return {};
}

std::string rule_for(const Access& access, bool narrow) {
  if (access.protocol == Protocol::tcp || access.protocol == Protocol::udp) {
    return fmt::format("{}://{}", name(access.protocol), authority(access));
  }
  const std::string_view path = access.target.substr(0, access.target.find('?'));
  if (!narrow || !path.starts_with('/')) return authority(access);
  try {
    return Rule::parse(fmt::format("{} {}{}", access.method, authority(access),
                                   spell_path(path, Stars::literal)))
        .canonical();
  } catch (const sys::Error&) {
    return authority(access);  // No rule can spell this method or path.
  }
}

std::string explain(const Access& access, const Verdict& verdict) {
  const std::string host = verdict.operation.empty()
                               ? authority(access)
                               : fmt::format("{} on {}", verdict.operation, authority(access));
  const std::string where = verdict.source.empty() ? "" : fmt::format(" ({})", verdict.source);
  const std::string rule = fmt::format("the rule \"{}\"{}", verdict.rule, where);
  switch (verdict.reason) {
    case Reason::allow_rule: return fmt::format("{} is allowed by {}.", host, rule);
    case Reason::mode_all: return fmt::format("{} is allowed by the mode \"all\"{}.", host, where);
    case Reason::deny_rule: return fmt::format("{} is denied by {}.", host, rule);
    case Reason::telemetry:
      return fmt::format("This is telemetry or other optional traffic to {}, denied by {}.", host,
                         rule);
    case Reason::no_rule:
      return fmt::format(
          "No rule allows {}{}.",
          verdict.partly_allowed && verdict.operation.empty() ? "this method and path on " : "",
          host);
    case Reason::mode:
      return fmt::format("{} is {} by the network mode{}.", host,
                         verdict.allowed ? "allowed" : "denied", where);
    case Reason::ambiguous_path:
      return fmt::format("{} could read this path in a way that gets past {}.", host, rule);
    case Reason::not_inspectable:
      return fmt::format("A tunnel to {} would hide its requests from {}.", host, rule);
    case Reason::unreadable_operation:
      return fmt::format("T{} must know what this request to {} does.", rule.substr(1), host);
    case Reason::max_allow:
      return fmt::format("{}{} lies beyond your organisation's max_allow{}.",
                         verdict.operation.empty() ? "This request to " : "", host, where);
    case Reason::private_address:
      return fmt::format("{} is not at a public address, and no grant covers it.", host);
  }
  return {};
}

std::string remedy(const Access& access, const Verdict& verdict) {
  switch (verdict.reason) {
    case Reason::allow_rule:
    case Reason::mode_all: return {};
    case Reason::no_rule:
      if (access.protocol == Protocol::udp && !access.host.address()) {
        return "UDP is allowed by address only: devbox allow udp://ADDRESS:PORT";
      }
      [[fallthrough]];
    case Reason::telemetry:
      return "To permit it, run on the host: " + allow_command(access, verdict.partly_allowed);
    case Reason::mode: return mode_remedy(access, verdict);
    case Reason::deny_rule:
    case Reason::not_inspectable:
      return "A deny beats every devbox allow: to permit it, remove that rule: devbox deny "
             "--remove RULE";
    case Reason::ambiguous_path:
      return "Send the path without dot segments, doubled slashes or escaped separators";
    case Reason::unreadable_operation:
      return "Send it in the protocol's plain form, or give that rule the path of the endpoint "
             "alone";
    case Reason::max_allow: return "No flag or rule lifts that: ask its administrator";
    case Reason::private_address: return private_remedy(access);
  }
  return {};
}

}  // namespace devbox::config
