#pragma once

#include "proxy/admission/budgets.hpp"
#include "proxy/admission/log_batcher.hpp"
#include "proxy/admission/owner_client.hpp"
#include "proxy/admission/refusal_limiter.hpp"
#include "proxy/admission/setup.hpp"
#include "proxy/cache/public_layers.hpp"
#include "proxy/dns/names.hpp"
#include "proxy/http/route.hpp"
#include "proxy/packages/date_cache.hpp"
#include "proxy/packages/file_addresses.hpp"
#include "proxy/tls/factory.hpp"
#include "proxy/upstream/company_proxy.hpp"
#include "proxy/upstream/pool.hpp"
#include "proxy/upstream/resolver.hpp"

namespace devbox::proxy {

class Filter;
struct Request;

/// The first stage of a filter: see proxy/forward/filter.hpp.
using HeadFilter = std::unique_ptr<Filter> (*)(Request&);

/// What all of a proxy's tasks share. Only the proxy's thread touches it.
struct Services {
  explicit Services(Setup given);

  Setup setup;
  std::vector<HeadFilter> filters;
  std::size_t held_bytes = 0;  ///< The total of each `MemoryShare`.
  Loop loop;
  LogBatcher log{loop, *setup.log};
  OwnerClient owners{loop, std::move(setup.owners)};
  Names names;
  TlsFactory tls{setup.authority, setup.roots};
  CompanyProxies company_proxies{setup.upstream};
  Resolver resolver{loop, setup.look_up};
  Pool pool;
  RefusalLimiter refusals;
  Budgets budgets{setup.sent_limits};
  packages::DateCache package_dates;
  packages::FileAddresses package_files;
  cache::PublicLayers public_layers;

  /// The most client connections, and the most requests and tunnels, at one time.
  std::size_t capacity;
  std::size_t connections = 0;
  std::size_t open_requests = 0;
  /// Each token refresh holds a copy while its result is unsaved. The proxy does not stop
  /// meanwhile.
  std::shared_ptr<void> token_requests = std::make_shared<char>();
};

/// One connection from the sandbox, as its requests see it.
struct Client {
  Services& services;
  std::shared_ptr<PendingOwner> owner;
  ConnectionInfo connection = {};
  bool http2 = false;
  /// The request is one that devbox makes for this client, with real credentials.
  bool internal = false;
  /// The request is devbox's own for a package's dates, with no more than this client's login.
  bool seeks_dates = false;
  /// For HTTP/2: the dial that the other streams wait for, since they may share its connection. It
  /// stays, and holds nobody up, once the origin has turned out not to speak HTTP/2.
  std::shared_ptr<Promise<bool>> leading_dial = {};
};

}  // namespace devbox::proxy
