#pragma once

#include <functional>

#include "netfw/flow.hpp"
#include "netfw/namespace.hpp"
#include "sys/events/loop.hpp"

struct nlmsghdr;

namespace devbox::netfw {

/// Reports the flows that the ruleset refuses or passes by itself, on an event loop.
class PacketLog {
 public:
  /// A refused connect() fails only after this returns, so its socket can still be looked up.
  using Report = std::function<void(const Flow& flow, bool passed)>;

  PacketLog(sys::EventLoop& loop, SocketSource inside, Report report);

 private:
  void await();
  void handle(const nlmsghdr& message);
  void reset(const Packet& syn);

  SocketSource inside_;
  Report report_;
  sys::Descriptor socket_;
  sys::Descriptor raw_v4_;
  sys::Descriptor raw_v6_;
  sys::Watch watch_;
};

}  // namespace devbox::netfw
