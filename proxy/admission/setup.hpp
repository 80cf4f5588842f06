#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "audit/writer.hpp"
#include "certs/authority.hpp"
#include "certs/roots.hpp"
#include "config/policy/network_policy.hpp"
#include "config/policy/network_settings.hpp"
#include "config/policy/packages.hpp"
#include "config/policy/sent_limit.hpp"
#include "config/policy/socket_address.hpp"
#include "proxy/cache/store.hpp"
#include "proxy/upstream/lookup.hpp"
#include "sys/descriptor.hpp"

namespace devbox::proxy {

namespace credentials {
class Vault;
}

using config::Flow;

/// A decision on an access that no rule names.
struct Decision {
  bool allowed = false;
  /// For the log. A denial that leaves them empty keeps the policy's own words.
  std::string reason;
  std::string rule;
  std::string detail;
};

/// What a proxy works with. The pointers must outlive it, and only its thread may use them.
struct Setup {
  /// IPv4 sockets in the sandbox's network namespace, to which the ruleset redirects. Without
  /// egress there is only the second, and neither `authority` nor `roots`.
  sys::Descriptor tcp_listener;
  sys::Descriptor dns_socket;

  std::shared_ptr<const config::NetworkPolicy> policy;
  audit::Writer* log = nullptr;
  certs::Authority* authority = nullptr;
  const certs::Roots* roots = nullptr;
  config::UpstreamSettings upstream;
  std::vector<config::SentLimit> sent_limits;
  config::PackagePolicy packages;
  cache::Store package_cache;
  /// Null if the run has no secrets. It censors `log`, and so must outlive that too.
  credentials::Vault* vault = nullptr;

  /// If set, decides in place of denying with `no_rule`. Called on the proxy's thread, so it must
  /// not block; the access and the process (which may be null) live only for the call. The request
  /// is held until the callback is called, from any thread.
  std::function<void(const config::Access&, const audit::Process*, std::function<void(Decision)>)>
      decide_unknown;

  StartLookup look_up;

  /// The socket of a channel that takes an `OwnerQuery` for each connection.
  sys::Descriptor owners;
};

}  // namespace devbox::proxy
