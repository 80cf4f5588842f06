#include "proxy/upstream/dialer.hpp"

#include <fmt/core.h>

#include "config/limits.hpp"
#include "proxy/upstream/connector.hpp"

namespace devbox::proxy {
namespace {

using config::Protocol;

Failure unresolved(const config::Host& host, const Lookup& lookup) {
  return {lookup.timed_out ? 504 : 502, lookup.timed_out ? "resolve_timeout" : "resolve_failed",
          fmt::format("cannot resolve {}: {}", host.text(), lookup.error)};
}

/// The addresses that may be dialled. A company proxy picks one by itself, so for it all must pass.
std::vector<Located> vetted(Passage& passage, const Lookup& lookup, bool all_or_none) {
  std::vector<Located> passed;
  std::optional<Failure> refusal;
  std::optional<Located> refused;
  for (const Located& located : lookup.addresses) {
    if (auto failure = passage.vet(located)) {
      refusal = std::move(failure);
      refused = located;
    } else {
      passed.push_back(located);
    }
  }
  if (refusal && (passed.empty() || all_or_none)) {
    passage.address = refused;
    passage.fail(*refusal);
  }
  return passed;
}

/// Connects to the origin, or to `proxy` if there is one.
Task<std::unique_ptr<Stream>> connect(Passage& passage, const CompanyProxy* proxy, Wakeup& wakeup) {
  Resolver& resolver = passage.services().resolver;
  const Destination& destination = passage.destination();
  Lookup lookup = co_await resolver.resolve(destination.host, wakeup);
  passage.still_admitted();
  std::vector<Located> addresses = vetted(passage, lookup, proxy != nullptr);
  if (passage.failure()) co_return nullptr;
  // Behind a company proxy, outside names often resolve only there.
  if (proxy != nullptr) {
    lookup = co_await resolver.resolve(proxy->host, wakeup);
    addresses = lookup.addresses;
  }
  if (addresses.empty()) {
    passage.fail(unresolved(proxy != nullptr ? proxy->host : destination.host, lookup));
    co_return nullptr;
  }

  const std::string peer =
      proxy != nullptr ? "the company proxy " + proxy->host.text() : destination.authority();
  const std::uint16_t port = proxy != nullptr ? proxy->port : destination.port;
  Result<Connected> result = co_await connect_first(addresses, port, peer, wakeup);
  if (auto* failure = std::get_if<Failure>(&result)) {
    passage.fail(std::move(*failure));
    co_return nullptr;
  }
  Connected& connected = std::get<Connected>(result);
  if (proxy == nullptr) passage.address = connected.address;
  co_return std::move(connected.stream);
}

/// Asks a company proxy for a tunnel (RFC 9110, 9.3.6).
Task<std::unique_ptr<Stream>> tunnel_through(std::unique_ptr<Stream> stream, Passage& passage,
                                             const CompanyProxy& proxy, Wakeup& wakeup) {
  http1::Upstream connection(std::move(stream));
  connection.address_proxy("", proxy.authorization);
  const std::string authority = passage.destination().authority();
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
  passage.fail(failure);
  co_return nullptr;
}

}  // namespace

Task<std::unique_ptr<Stream>> dial(Passage& passage, Wakeup& wakeup) {
  const CompanyProxy* proxy = passage.services().company_proxies.choose(passage.destination());
  std::unique_ptr<Stream> stream = co_await connect(passage, proxy, wakeup);
  if (stream && proxy != nullptr) {
    stream = co_await tunnel_through(std::move(stream), passage, *proxy, wakeup);
  }
  co_return stream;
}

Task<std::optional<Failure>> secure(Stream& stream, Passage& passage, Offer offer, Wakeup& wakeup) {
  const config::Host& host = passage.destination().host;
  stream.start_tls(passage.services().tls.connect(host, offer));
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

Task<std::optional<Link>> dial_http(Passage& passage, bool prefer_http2, Wakeup& wakeup) {
  Services& services = passage.services();
  const Destination& destination = passage.destination();
  const bool plain = destination.protocol == Protocol::http;
  const CompanyProxy* proxy = services.company_proxies.choose(destination);
  // Company proxies fetch plain HTTP themselves, and mostly refuse to tunnel to its port.
  const bool fetched_by_proxy = proxy != nullptr && plain && !prefer_http2;
  std::unique_ptr<Stream> stream;
  if (fetched_by_proxy) {
    stream = co_await connect(passage, proxy, wakeup);
  } else {
    stream = co_await dial(passage, wakeup);
  }
  if (!stream) co_return std::nullopt;

  if (!plain) {
    const Offer offer = prefer_http2 ? Offer::both : Offer::http1;
    std::optional<Failure> failure = co_await secure(*stream, passage, offer, wakeup);
    if (failure && !prefer_http2 && refused_protocols(*stream)) {
      std::optional<Link> link = co_await dial_http(passage, true, wakeup);
      if (link) link->for_any_version = true;
      co_return link;
    }
    if (failure) {
      passage.fail(std::move(*failure));
      co_return std::nullopt;
    }
  }

  Link link{.address = passage.address};
  if (plain ? prefer_http2 : negotiated_http2(*stream)) {
    link.session = http2::Session::to_origin(std::move(stream), services.loop);
  } else {
    link.connection = std::make_unique<http1::Upstream>(std::move(stream));
    link.for_any_version = prefer_http2;
    if (fetched_by_proxy) {
      link.connection->address_proxy("http://" + destination.authority(), proxy->authorization);
    }
  }
  co_return link;
}

}  // namespace devbox::proxy
