#include "proxy/io/dead_peer_detector.hpp"

#include <sys/socket.h>

namespace devbox::proxy {
namespace {

constexpr std::chrono::seconds round_time{5};
constexpr std::chrono::seconds timeout{45};

/// The start of the kernel's `tcp_info`. The C library's copy ends too early, and Asio includes it.
struct TcpInfo {
  std::uint8_t state;
  std::uint8_t congestion_state;
  std::uint8_t retransmits;
  std::uint8_t probes;
  std::array<std::uint8_t, 136> others;
  std::uint32_t segments_in;
};

}  // namespace

DeadPeerDetector::Watch::Watch(DeadPeerDetector& dead_peers, int socket) : socket_(socket) {
  dead_peers.watches_.push_back(*this);
  if (!std::exchange(dead_peers.waiting_, true)) dead_peers.wait();
}

void DeadPeerDetector::Watch::check(Clock::time_point now) {
  TcpInfo info{};
  socklen_t size = sizeof info;
  if (::getsockopt(socket_, IPPROTO_TCP, TCP_INFO, &info, &size) < 0) return;
  // What the kernel has no route for counts as a probe.
  const unsigned tries = info.retransmits + info.probes;
  if (tries_ == 0 || info.segments_in != heard_) {
    heard_ = info.segments_in;
    tries_ = tries;
    since_ = now;
  } else if (tries >= tries_ + 2 && now - since_ >= timeout) {
    // Tries can be minutes apart, and the answer to the last may be on its way: hence two.
    // This dissolves the connection (connect(2)), which its task sees as a reset.
    const sockaddr nowhere{.sa_family = AF_UNSPEC};
    std::ignore = ::connect(socket_, &nowhere, sizeof nowhere);
  }
}

void DeadPeerDetector::wait() {
  timer_.expires_after(round_time);
  timer_.async_wait([this](const boost::system::error_code& error) {
    if (error) return;
    const Clock::time_point now = Clock::now();
    for (Watch& watch : watches_) watch.check(now);
    waiting_ = !watches_.empty();
    if (waiting_) wait();
  });
}

}  // namespace devbox::proxy
