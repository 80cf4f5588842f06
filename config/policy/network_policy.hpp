#pragma once

#include <memory>
#include <span>

#include "config/policy/verdict.hpp"

namespace devbox::config {

struct NetworkSettings;

/// The policy behind the proxy, `policy check` and `policy replay`. Immutable, so threads share it.
class NetworkPolicy {
 public:
  explicit NetworkPolicy(NetworkSettings settings);
  /// Spares the copy of the rules.
  explicit NetworkPolicy(std::shared_ptr<const NetworkSettings> settings);
  ~NetworkPolicy();

  const NetworkSettings& settings() const;

  /// Evaluates by name, before anything is resolved; a host that is an address is evaluated as one
  /// too. `Protocol::dns` is allowed exactly in the modes that have egress. For `Protocol::tcp`,
  /// reason `allow_rule` means that a `tcp://` rule asks for a tunnel without inspection.
  Verdict evaluate(const Access& access) const;

  /// Evaluates one address that the host of an allowed `access` stands for, against the special
  /// ranges, the grants and the denies. `own` says that the address is one of this machine's.
  Verdict evaluate_address(const Access& access, const Address& address, bool own) const;

  /// The APIs of the operation rules for this method and path. Where the verdict is
  /// `unreadable_operation`, the request has to be read as these and evaluated again.
  ApiSet apis_at(const Access& access) const;

  /// Whether a rule other than a tunnel's allows some HTTP or HTTPS request to this host and port.
  bool admits_http(const Host& host, std::uint16_t port) const;

 private:
  struct Index;
  std::unique_ptr<const Index> index_;
};

}  // namespace devbox::config
