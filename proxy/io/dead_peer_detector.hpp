#pragma once

#include <boost/asio/steady_timer.hpp>

#include "proxy/io/loop.hpp"

namespace devbox::proxy {

/// Breaks TCP connections whose peer has vanished, as after a change of network. Keepalive rests
/// while data is unacknowledged, and the kernel then tries for 15 minutes. TCP_USER_TIMEOUT would
/// also cut off a peer that answers every probe and is only slow to read.
class DeadPeerDetector {
 public:
  /// Keeps one socket under watch while it lives.
  class Watch : public boost::intrusive::list_base_hook<
                    boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
   public:
    Watch(DeadPeerDetector& dead_peers, int socket);

   private:
    friend DeadPeerDetector;

    void check(Clock::time_point now);

    int socket_;
    /// The counts of segments that came in and of unanswered tries, as they were at `since_`.
    std::uint32_t heard_ = 0;
    unsigned tries_ = 0;
    Clock::time_point since_;
  };

  explicit DeadPeerDetector(asio::io_context& context) : timer_(context) {}

 private:
  void wait();

  asio::steady_timer timer_;
  bool waiting_ = false;
  boost::intrusive::list<Watch, boost::intrusive::constant_time_size<false>> watches_;
};

}  // namespace devbox::proxy
