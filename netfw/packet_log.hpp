#pragma once

#include <functional>

#include "netfw/flow.hpp"
#include "netfw/namespace.hpp"
#include "sys/worker.hpp"

struct nlmsghdr;

namespace devbox::netfw {

/// Reports the flows that the ruleset refuses or passes by itself, from a thread of its own.
class PacketLog {
 public:
  /// A refused connect() fails only after this returns, so its socket can still be looked up.
  using Report = std::function<void(const Flow& flow, bool passed)>;

  PacketLog(SocketSource inside, Report report);

 private:
  void serve(int stop);
  void handle(const nlmsghdr& message);
  void reset(const Packet& syn);

  SocketSource inside_;
  Report report_;
  sys::Descriptor socket_;
  sys::Descriptor raw_v4_;
  sys::Descriptor raw_v6_;
  sys::Worker worker_;
};

}  // namespace devbox::netfw
