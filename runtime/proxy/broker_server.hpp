#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "proxy/admission/owner_queries.hpp"
#include "proxy/credentials/login/store.hpp"
#include "proxy/credentials/scan/watchlist.hpp"
#include "runtime/proxy/package_cache.hpp"

namespace devbox::sys::ipc {
class Channel;
}

namespace devbox::runtime {

/// What devbox does for its proxy, beside looking up names.
struct BrokerServices {
  proxy::FindOwner find_owner;
  decltype(proxy::Setup::decide_unknown) decide_unknown;  ///< May be unset.
  proxy::credentials::TrackedFiles tracked_files;
  std::vector<proxy::credentials::LoginStore*> logins;
  PackageCache package_cache;
};

/// devbox's side of the proxy's requests. It trusts none of them: a request picks among the
/// services, and names no file or program. Returns when the proxy has gone or makes no sense.
/// Answers that take time go back through `orders`, and may do so after that.
void serve_as_broker(const BrokerServices& services, sys::ipc::Channel& requests,
                     const std::shared_ptr<sys::ipc::Channel>& orders);

}  // namespace devbox::runtime
