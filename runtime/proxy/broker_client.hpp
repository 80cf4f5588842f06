#pragma once

#include <list>
#include <map>

#include "proxy/credentials/login/store.hpp"
#include "proxy/credentials/scan/watchlist.hpp"
#include "proxy/proxy.hpp"
#include "runtime/proxy/protocol.hpp"

namespace devbox::runtime {

/// The proxy's side of its requests: what it may not do itself, it asks of devbox's `BrokerServer`.
class BrokerClient {
 public:
  explicit BrokerClient(Link& requests) : requests_(requests) {}

  /// Sets the functions of `setup`; `rule_on_unknown` only if devbox `rules`.
  void provide(proxy::Setup& setup, bool rules);
  proxy::credentials::TrackedFiles tracked_files();
  /// The store of the next login, in the order of `BrokerServices::logins`.
  proxy::credentials::LoginStore& next_login();

  /// Takes an `Order::answer`.
  void hear(FieldReader& in);

 private:
  using Listener = std::function<void(FieldReader&)>;

  std::uint64_t ticket_for(Listener listener);

  Link& requests_;
  std::list<std::unique_ptr<proxy::credentials::LoginStore>> logins_;
  std::mutex mutex_;
  std::uint64_t last_ticket_ = 0;
  std::map<std::uint64_t, Listener> listeners_;
};

}  // namespace devbox::runtime
