#pragma once

#include <vector>

#include "config/policy/network_policy.hpp"
#include "proxy/upstream/company_proxy.hpp"
#include "sys/descriptor.hpp"

namespace devbox::runtime::image {

/// A plain HTTP proxy for the fetch of one image. It dials public addresses, the granted ranges and
/// ports, and the registry that the user has named, and looks into nothing.
class Gateway {
 public:
  struct Listener {
    sys::Descriptor socket;
    /// Whether its connections go to the same address of the host, without a word to the proxy.
    bool is_relay;
  };

  /// Each refusal becomes a line of the file `refusals`: the place, a tab and the remedy.
  Gateway(const config::NetworkSettings& network, config::Authority registry, int refusals);

  /// Starts threads, and so is for a process of its own.
  [[noreturn]] void serve(const std::vector<Listener>& listeners) const;

 private:
  void forward(const sys::Descriptor& client) const;
  /// Its addresses. Nothing if one is refused, since a company proxy picks among them by itself.
  std::optional<std::vector<config::Address>> vet(const proxy::Destination& destination) const;

  config::Authority registry_;
  std::vector<std::uint16_t> host_ports_;
  config::NetworkPolicy policy_;
  proxy::CompanyProxies company_proxies_;
  int refusals_;
};

}  // namespace devbox::runtime::image
