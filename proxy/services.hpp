#pragma once

#include "proxy/dns/names.hpp"
#include "proxy/journal.hpp"
#include "proxy/owners.hpp"
#include "proxy/proxy.hpp"
#include "proxy/refusal_brake.hpp"
#include "proxy/route.hpp"
#include "proxy/tls.hpp"
#include "proxy/upstream/company_proxy.hpp"
#include "proxy/upstream/pool.hpp"
#include "proxy/upstream/resolver.hpp"

namespace devbox::proxy {

/// What all of a proxy's tasks share. Only the proxy's thread touches it.
struct Services {
  explicit Services(Setup given);

  Setup setup;
  Loop loop;
  Journal journal{loop, *setup.log};
  Owners owners{loop, std::move(setup.owners)};
  Names names;
  TlsFactory tls{setup.authority, setup.roots};
  CompanyProxies company_proxies{setup.upstream};
  Resolver resolver{loop, setup.look_up};
  Pool pool;
  RefusalBrake brake;

  /// The most client connections, and the most requests and tunnels, at one time.
  std::size_t capacity;
  std::size_t connections = 0;
  std::size_t passages = 0;
  /// Each token refresh holds a copy while its result is unsaved. The proxy does not stop
  /// meanwhile.
  std::shared_ptr<void> errands = std::make_shared<char>();
};

/// One connection from the sandbox, as its requests see it.
struct Client {
  Services& services;
  std::shared_ptr<Owner> owner;
  Approach approach = {};
  bool http2 = false;
  /// The request is one that devbox makes for this client, with real credentials.
  bool is_devbox = false;
  /// For HTTP/2: the dial that the other streams wait for, since they may share its connection. It
  /// stays, and holds nobody up, once the origin has turned out not to speak HTTP/2.
  std::shared_ptr<Promise<bool>> leading_dial = {};
};

}  // namespace devbox::proxy
