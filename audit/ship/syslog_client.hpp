#pragma once

#include <memory>
#include <string>

#include "audit/ship/deadline.hpp"
#include "audit/ship/settings.hpp"
#include "sys/descriptor.hpp"

struct ssl_st;

namespace devbox::audit {

/// One connection to a syslog server. Failures throw. The caller keeps SIGPIPE from its thread.
class SyslogClient {
 public:
  SyslogClient(const ShipSettings& settings, StopDeadline& deadline);

  /// On a datagram socket, one message.
  void send(std::string_view bytes);
  /// Closes a stream once the peer has read it: closing at once could reset it with data unread.
  void finish();

 private:
  void connect_local(const std::string& path);
  void connect_remote(const config::Collector& collector);
  void start_tls(const std::string& host, const ShipSettings& settings);
  void await(short events);
  /// Repeats a call of OpenSSL or the kernel until it need not wait. Returns its result.
  std::size_t complete(short events, const std::function<long()>& call);

  StopDeadline& deadline_;
  sys::Descriptor socket_;
  std::shared_ptr<ssl_st> tls_;
};

}  // namespace devbox::audit
