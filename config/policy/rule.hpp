#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/policy/host.hpp"

namespace devbox::config {

/// One destination of an allow or deny list. Presets are expanded before they become rules.
struct Rule {
  /// `any` is a rule with no scheme: HTTP and HTTPS in an allow; in a deny, every protocol.
  enum class Scheme { any, http, https, tcp, udp };

  /// Reads `[METHODS ]HOST[:PORT][/PATH][ KIND:PATTERN...]`, `tcp://HOST:PORT`,
  /// `udp://ADDRESS:PORT` or a pasted URL. Throws `sys::Error` with the cause and the remedy.
  static Rule parse(std::string_view text);

  /// Whether the rule's host, or wildcard, stands for `other`.
  bool covers(const Host& other) const;
  /// The canonical spelling, which parses to the same rule.
  std::string canonical() const;
  /// The same without the operations.
  std::string destination() const;
  /// A path that it covers, with its wildcards taken for text.
  std::string example_path() const;
  bool is_from_preset() const { return text.starts_with('@'); }

  Host host;
  bool subdomains = false;  ///< `*.host`: every name below `host`, but not `host` itself.
  Scheme scheme = Scheme::any;
  std::optional<std::uint16_t> port;
  std::vector<std::string> methods;     ///< Upper case. Empty is every method.
  std::string path;                     ///< A pattern that starts with `/`. Empty is every path.
  std::vector<std::string> operations;  ///< `KIND:PATTERN`s of one API. Empty is every operation.

  std::string text;        ///< As written; the preset's name for a rule that comes from one.
  std::string source;      ///< "FILE:LINE", "--allow" or "profile claude".
  bool telemetry = false;  ///< A built-in deny whose hits are expected.
  bool any_case = false;   ///< For a preset's allow: the host ignores the letter case of this path.
  bool reaches_lan = false;  ///< For the user's own mirror: its name may stand for a LAN address.
};

}  // namespace devbox::config
