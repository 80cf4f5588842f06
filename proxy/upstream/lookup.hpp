#pragma once

#include <functional>
#include <string>
#include <vector>

#include "config/policy/address.hpp"

namespace devbox::proxy {

/// An address that a host stands for.
struct ResolvedAddress {
  config::Address address;
  bool own;  ///< One of this machine's interfaces has it.
};

struct Lookup {
  std::vector<ResolvedAddress> addresses;  ///< In the order to try them: the families take turns.
  std::string error;                       ///< Why there are none.
  bool timed_out = false;
};

/// Begins a lookup and does not block. The callback is called once, from any thread.
using StartLookup = std::function<void(const std::string& name, std::function<void(Lookup)>)>;

/// Asks the host's own resolver, which knows its split DNS, hosts file and VPNs. It blocks, and
/// needs whatever the host's name services need, so a confined process cannot call it.
Lookup look_up(const std::string& name);

}  // namespace devbox::proxy
