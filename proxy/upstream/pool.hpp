#pragma once

#include <list>

#include "proxy/http/route.hpp"
#include "proxy/http1/connection.hpp"
#include "proxy/http2/session.hpp"
#include "proxy/upstream/resolver.hpp"

namespace devbox::proxy {

/// A connection to an origin: HTTP/1.1, held by one exchange at a time, or HTTP/2, shared.
struct UpstreamConnection {
  std::unique_ptr<http1::Upstream> http1;
  std::shared_ptr<http2::Session> http2;
  std::optional<ResolvedAddress> address;
  /// The origin declined the other version, so this one also serves clients that prefer that.
  bool for_any_version = false;

  /// Another handle on the same HTTP/2 session.
  UpstreamConnection share() const { return {nullptr, http2, address, for_any_version}; }
};

/// The origin connections that are open to further requests, from any client.
class Pool {
 public:
  /// Past `limits::idle_origin_connections` and up to `most`, a connection is kept for a moment.
  /// Many busy clients would otherwise dial again and again, until the host has no port left.
  Pool(Loop& loop, std::size_t most) : loop_(loop), most_(most), wakeup_(loop) {}

  /// `careful` spends a system call on a last look, for a request that cannot be sent twice.
  std::optional<UpstreamConnection> take(const Destination& destination, bool prefer_http2,
                                         bool careful, Wakeup& wakeup);
  /// Offers an HTTP/1.1 connection after its exchange, or an HTTP/2 one as soon as it is open.
  void put(const Destination& destination, UpstreamConnection upstream);

  /// Closes the connections that the origin closes, or that stay unused.
  Task<> run();

 private:
  struct Entry {
    Destination destination;
    UpstreamConnection upstream;
    Clock::time_point since;
    Deadline expiry;
  };

  bool has_surplus() const;

  Loop& loop_;
  std::size_t most_;
  Wakeup wakeup_;
  std::list<Entry> entries_;  ///< The latest first, so that spare ones can expire.
  Deadline next_expiry_ = never;
};

}  // namespace devbox::proxy
