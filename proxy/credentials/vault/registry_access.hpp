#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/policy/network_policy.hpp"
#include "proxy/credentials/scan/watchlist.hpp"
#include "proxy/http/message.hpp"
#include "proxy/http/route.hpp"

namespace devbox::proxy::credentials {

/// The user's logins to package registries. Unlike a secret of the policy, one is bound to certain
/// requests and not to a host: the same token publishes, and on a forge it opens the whole API.
class RegistryAccess {
 public:
  /// Requests that `requests` allow get `authorization`, unless an earlier login takes them.
  /// `secret` is what must not come back in a reply.
  void add(std::vector<config::Rule> requests, std::string authorization, std::string_view secret);

  bool empty() const { return logins_.empty(); }
  bool covers(const config::Host& host) const;
  /// Gives a request that has no credential of its own the login for it, and says if it has one.
  bool authorize(const Destination& destination, Head& request) const;
  /// For replies alone. The user may pass the same token in on purpose, to publish with.
  Watchlist& watchlist() { return watchlist_; }

 private:
  struct Login {
    std::unique_ptr<const config::NetworkPolicy> requests;
    std::string authorization;
  };

  std::vector<Login> logins_;
  Watchlist watchlist_;
};

/// Takes out an Authorization that holds only what a tool has in place of a registry's login.
void drop_registry_stand_in(Head& request);

}  // namespace devbox::proxy::credentials
