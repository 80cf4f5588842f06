#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/policy/network_settings.hpp"
#include "proxy/http/route.hpp"

namespace devbox::proxy {

/// An HTTP proxy that the host's own traffic must go through.
struct CompanyProxy {
  config::Host host;
  std::uint16_t port;
  std::string authorization;  ///< The value of Proxy-Authorization, or empty.
};

/// Which destinations go through which company proxy.
class CompanyProxies {
 public:
  /// Throws for a URL that it cannot use, since going direct instead would be a leak.
  explicit CompanyProxies(const config::UpstreamSettings& settings);

  /// Null for a destination that is dialled directly.
  const CompanyProxy* choose(const Destination& destination) const;

 private:
  bool is_exempt(const Destination& destination) const;

  std::optional<CompanyProxy> secure_;
  std::optional<CompanyProxy> plain_;
  bool all_exempt_ = false;
  std::vector<config::AddressRange> exempt_ranges_;
  std::vector<config::Authority> exempt_names_;
};

}  // namespace devbox::proxy
