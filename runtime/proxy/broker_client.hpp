#pragma once

#include <list>
#include <map>

#include "proxy/credentials/login/store.hpp"
#include "proxy/credentials/scan/watchlist.hpp"
#include "proxy/proxy.hpp"
#include "sys/ipc/handlers.hpp"

namespace devbox::runtime {

/// The proxy's side of its requests: what it may not do itself, it asks of devbox.
class BrokerClient {
 public:
  explicit BrokerClient(sys::ipc::Channel& requests) : requests_(requests) {}

  /// Sets the functions of `setup`; `decide_unknown` only if the proxy `asks` devbox.
  void provide(proxy::Setup& setup, bool asks);
  proxy::credentials::TrackedFiles tracked_files();
  /// The store of the next login, in the order of `BrokerServices::logins`.
  proxy::credentials::LoginStore& next_login();

  /// Has `orders` take the answers to its requests.
  void take_answers(sys::ipc::Handlers& orders);

 private:
  /// The requests that await a `Value`.
  template <typename Value>
  class Pending {
   public:
    /// Returns the ticket.
    std::uint64_t add(std::function<void(Value)> done);
    void take_answers(sys::ipc::Handlers& orders);

   private:
    std::mutex mutex_;
    std::uint64_t last_ticket_ = 0;
    std::map<std::uint64_t, std::function<void(Value)>> waiting_;
  };

  sys::ipc::Channel& requests_;
  std::list<std::unique_ptr<proxy::credentials::LoginStore>> logins_;
  Pending<proxy::Lookup> lookups_;
  Pending<proxy::Decision> decisions_;
  Pending<proxy::cache::File> cached_;
};

}  // namespace devbox::runtime
