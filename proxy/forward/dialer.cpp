#include "proxy/forward/dialer.hpp"

#include <fmt/core.h>

#include "config/limits.hpp"
#include "proxy/forward/connector.hpp"

namespace devbox::proxy {
namespace {

using config::Protocol;

Failure unresolved(const config::Host& host, const Lookup& lookup) {
  return {lookup.timed_out ? 504 : 502, lookup.timed_out ? "resolve_timeout" : "resolve_failed",
          fmt::format("cannot resolve {}: {}", host.text(), lookup.error)};
}

/// Connects to the origin, or to `proxy` if there is one.
Task<std::unique_ptr<Stream>> connect(Permit& permit, const CompanyProxy* proxy, Wakeup& wakeup) {
  Resolver& resolver = permit.services().resolver;
  const Destination& destination = permit.destination();
  Lookup lookup = co_await resolver.resolve(destination.host, wakeup);
  std::vector<VettedEndpoint> endpoints;
  if (proxy == nullptr) {
    endpoints = permit.vet(lookup.addresses);
  } else {
    // Behind a company proxy, outside names often resolve only there.
    const std::vector<ResolvedAddress> known = std::move(lookup.addresses);
    lookup = co_await resolver.resolve(proxy->host, wakeup);
    endpoints = permit.vet_via(*proxy, lookup.addresses, known);
  }
  if (endpoints.empty()) {
    permit.record().fail(unresolved(proxy != nullptr ? proxy->host : destination.host, lookup));
    co_return nullptr;
  }

  const std::string peer =
      proxy != nullptr ? "the company proxy " + proxy->host.text() : destination.authority();
  Result<Connected> result = co_await connect_first(endpoints, peer, wakeup);
  if (auto* failure = std::get_if<Failure>(&result)) {
    permit.record().fail(std::move(*failure));
    co_return nullptr;
  }
  Connected& connected = std::get<Connected>(result);
  if (proxy == nullptr) permit.connected(connected.endpoint);
  co_return std::move(connected.stream);
}

/// Asks a company proxy for a tunnel (RFC 9110, 9.3.6).
Task<std::unique_ptr<Stream>> tunnel_through(std::unique_ptr<Stream> stream, Permit& permit,
                                             const CompanyProxy& proxy, Wakeup& wakeup) {
  http1::Upstream connection(std::move(stream));
  connection.address_proxy("", proxy.authorization);
  const std::string authority = permit.destination().authority();
  Head request{.method = "CONNECT", .target = authority, .authority = authority};
  connection.send({.kind = Part::head, .message = &request});

  const Deadline deadline = after(config::limits::connect_time);
  Failure failure{504, "company_proxy", "the company proxy did not answer in time"};
  for (bool in_time = true; in_time;) {
    connection.flush();
    const Part part = connection.receive();
    if (part.kind == Part::head && part.message->status / 100 == 2) co_return connection.release();
    if (part.kind != Part::blocked) {
      failure.status = 502;
      failure.detail = part.kind == Part::head
                           ? fmt::format("the company proxy answers {} {} for {}",
                                         part.message->status, part.message->phrase, authority)
                           : "the company proxy gave no valid answer";
      break;
    }
    in_time = co_await wakeup.until(deadline);
  }
  permit.record().fail(failure);
  co_return nullptr;
}

}  // namespace

Task<std::unique_ptr<Stream>> dial(Permit& permit, Wakeup& wakeup) {
  const CompanyProxy* proxy = permit.services().company_proxies.choose(permit.destination());
  std::unique_ptr<Stream> stream = co_await connect(permit, proxy, wakeup);
  if (stream && proxy != nullptr) {
    stream = co_await tunnel_through(std::move(stream), permit, *proxy, wakeup);
  }
  co_return stream;
}

Task<std::optional<Failure>> secure(Stream& stream, Permit& permit, Alpn alpn, Wakeup& wakeup) {
  const config::Host& host = permit.destination().host;
  stream.start_tls(permit.services().tls.connect(host, alpn));
  const Deadline deadline = after(config::limits::connect_time);
  for (bool in_time = true; in_time;) {
    const Io step = stream.handshake();
    if (step == Io::ok) co_return std::nullopt;
    if (step != Io::blocked) co_return origin_handshake_failure(stream, host);
    in_time = co_await wakeup.until(deadline);
  }
  co_return Failure{504, "origin_tls",
                    fmt::format("the TLS handshake with {} took too long", host.text())};
}

Task<std::optional<UpstreamConnection>> dial_http(Permit& permit, bool prefer_http2,
                                                  Wakeup& wakeup) {
  Services& services = permit.services();
  const Destination& destination = permit.destination();
  const bool plain = destination.protocol == Protocol::http;
  const CompanyProxy* proxy = services.company_proxies.choose(destination);
  // Company proxies fetch plain HTTP themselves, and mostly refuse to tunnel to its port.
  const bool fetched_by_proxy = proxy != nullptr && plain && !prefer_http2;
  std::unique_ptr<Stream> stream;
  if (fetched_by_proxy) {
    stream = co_await connect(permit, proxy, wakeup);
  } else {
    stream = co_await dial(permit, wakeup);
  }
  if (!stream) co_return std::nullopt;

  if (!plain) {
    const Alpn alpn = prefer_http2 ? Alpn::both : Alpn::http1;
    std::optional<Failure> failure = co_await secure(*stream, permit, alpn, wakeup);
    if (failure && !prefer_http2 && refused_protocols(*stream)) {
      std::optional<UpstreamConnection> upstream = co_await dial_http(permit, true, wakeup);
      if (upstream) upstream->for_any_version = true;
      co_return upstream;
    }
    if (failure) {
      permit.record().fail(std::move(*failure));
      co_return std::nullopt;
    }
  }

  UpstreamConnection upstream{.address = permit.address()};
  if (plain ? prefer_http2 : negotiated_http2(*stream)) {
    upstream.http2 = http2::Session::to_origin(std::move(stream), services.loop);
  } else {
    upstream.http1 = std::make_unique<http1::Upstream>(std::move(stream));
    upstream.for_any_version = prefer_http2;
    if (fetched_by_proxy) {
      upstream.http1->address_proxy("http://" + destination.authority(), proxy->authorization);
    }
  }
  co_return upstream;
}

}  // namespace devbox::proxy
