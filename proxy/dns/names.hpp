#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "config/policy/host.hpp"

namespace devbox::proxy {

/// The synthetic addresses that stand for names inside the sandbox. When they run out, the oldest
/// is given to the new name; a client that still uses it is refused, as its names then disagree.
class Names {
 public:
  config::Address address_for(const config::Host& name);
  /// The name that `address` stands for, or else the address itself.
  config::Host host_at(const config::Address& address) const;

 private:
  std::vector<config::Host> names_;
  std::unordered_map<std::string, std::size_t> slots_;
  std::size_t issued_ = 0;
};

}  // namespace devbox::proxy
