#pragma once

#include <list>

#include "proxy/http1/connection.hpp"
#include "proxy/http2/session.hpp"
#include "proxy/route.hpp"
#include "proxy/upstream/resolver.hpp"

namespace devbox::proxy {

/// A connection to an origin: HTTP/1.1, held by one exchange at a time, or HTTP/2, shared.
struct Link {
  std::unique_ptr<http1::Upstream> connection;
  std::shared_ptr<http2::Session> session;
  std::optional<Located> address;
  /// The origin declined the other version, so this link also serves clients that prefer that.
  bool for_any_version = false;

  /// Another link to the same session.
  Link share() const { return {nullptr, session, address, for_any_version}; }
};

/// The origin connections that are open to further requests, from any client.
class Pool {
 public:
  /// Past `limits::idle_origin_connections` and up to `most`, a connection is kept for a moment.
  /// Many busy clients would otherwise dial again and again, until the host has no port left.
  Pool(Loop& loop, std::size_t most) : loop_(loop), most_(most), wakeup_(loop) {}

  /// `careful` spends a system call on a last look, for a request that cannot be sent twice.
  std::optional<Link> take(const Destination& destination, bool prefer_http2, bool careful,
                           Wakeup& wakeup);
  /// Offers an HTTP/1.1 link after its exchange, or an HTTP/2 link as soon as it is open.
  void put(const Destination& destination, Link link);

  /// Closes the connections that the origin closes, or that stay unused.
  Task<> tend();

 private:
  struct Entry {
    Destination destination;
    Link link;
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
