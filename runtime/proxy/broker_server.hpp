#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "proxy/admission/owner_queries.hpp"
#include "proxy/credentials/login/store.hpp"
#include "proxy/credentials/scan/watchlist.hpp"
#include "runtime/proxy/protocol.hpp"

namespace devbox::runtime {

/// What devbox does for its proxy, beside looking up names.
struct BrokerServices {
  proxy::FindOwner find_owner;
  decltype(proxy::Setup::rule_on_unknown) rule_on_unknown;  ///< May be unset.
  proxy::credentials::TrackedFiles tracked_files;
  std::vector<proxy::credentials::LoginStore*> logins;
};

/// devbox's side of the proxy's requests. It trusts none of them: a request picks among the
/// services, and names no file or program.
class BrokerServer {
 public:
  /// Answers that take time go back as orders, which they may send after the broker has gone.
  BrokerServer(BrokerServices services, std::shared_ptr<Link> orders)
      : services_(std::move(services)), orders_(std::move(orders)) {}

  /// Returns when the proxy has gone or makes no sense.
  void serve(Link& link);

 private:
  void obey(Link& link, FieldReader& in);
  void look_up(FieldReader& in);
  void ask(FieldReader& in);
  void send_tracked_files(Link& link);

  BrokerServices services_;
  std::shared_ptr<Link> orders_;
  std::shared_ptr<std::atomic<std::size_t>> lookups_ = std::make_shared<std::atomic<std::size_t>>();
};

}  // namespace devbox::runtime
