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

  /// Told how many packets were refused past the rate at which they are reported.
  using ReportCount = std::function<void(bool tcp, std::uint64_t count)>;

  /// Told of a port of the sandbox's localhost that refused a connection.
  using ReportClosed = std::function<void(std::uint16_t port)>;

  PacketLog(sys::EventLoop& loop, SocketSource inside, Report report, ReportCount report_count,
            ReportClosed report_closed);

  /// Reports the counts now, before the ruleset is replaced or the run ends. Not for callbacks.
  void flush_counts();

 private:
  void await();
  void report_counts();
  void handle(const nlmsghdr& message);
  void reset(const Packet& syn);

  sys::EventLoop& loop_;
  SocketSource inside_;
  Report report_;
  ReportCount report_count_;
  ReportClosed report_closed_;
  sys::Descriptor counters_;  ///< Opened at the first report, before which nothing is counted.
  sys::Descriptor socket_;
  sys::Descriptor raw_v4_;
  sys::Descriptor raw_v6_;
  sys::Watch watch_;
  sys::Timer timer_{loop_};
  bool is_timed_ = false;
};

}  // namespace devbox::netfw
