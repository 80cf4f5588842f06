#pragma once

#include <optional>
#include <string>

#include "audit/record.hpp"
#include "config/policy/network_policy.hpp"

namespace devbox::audit {

namespace reasons {
inline constexpr std::string_view over_budget = "over_budget";
}  // namespace reasons

/// Whether the record tells of something that devbox did, such as publishing a port.
bool is_notice(const Record& record);

/// A record as something that a policy can judge again. The record must outlive it.
class PastAccess {
 public:
  /// Nothing for a notice, and for a request that was refused for something other than its
  /// destination, such as its framing or a leak.
  static std::optional<PastAccess> of(const Record& record);
  /// The same whatever it was refused for.
  static std::optional<PastAccess> of_any(const Record& record);

  /// A lookup counts as the HTTPS request that it usually comes before.
  config::Access access() const;
  /// By name, and by the address that the record has.
  config::Verdict judged_by(const config::NetworkPolicy& policy) const;
  /// The rule that would make `policy` allow it: a preset, the host, or the method and path alone
  /// if the policy limits that host. Empty if it is allowed, or if no allow rule can help.
  std::string rule_to_allow(const config::NetworkPolicy& policy) const;

 private:
  PastAccess(const Record& record, config::Protocol protocol, config::Host host)
      : record_(&record), protocol_(protocol), host_(std::move(host)) {}

  const Record* record_;
  config::Protocol protocol_;
  config::Host host_;
};

/// "devbox allow RULE" for a denied record that such a rule would let through, else empty.
std::string fix_for(const Record& record, const config::NetworkPolicy& policy);

/// False where the organisation's highest mode has no way out.
bool rules_can_help(const config::NetworkPolicy& policy);

}  // namespace devbox::audit
