#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "config/policy/collector.hpp"
#include "sys/descriptor.hpp"

struct ssl_ctx_st;
struct ssl_st;

namespace devbox::audit {

/// Bounds the waits for a collector: each one, and all together once a stop is asked for.
class Patience {
 public:
  /// `stop` becomes readable to ask. Negative is never.
  explicit Patience(int stop) : stop_(stop) {}

  /// Whether `fd` gets one of poll's `events` in time.
  bool wait(int fd, short events, std::chrono::milliseconds most);
  /// Waits for `time` or a stop. True once a stop was asked for.
  bool rest(std::chrono::milliseconds time);
  bool exhausted() const { return end_ && std::chrono::steady_clock::now() >= *end_; }

 private:
  bool poll(int fd, short events, std::chrono::milliseconds most);

  int stop_;
  std::optional<std::chrono::steady_clock::time_point> end_;
};

/// Makes a TLS context verify its peers.
using Trust = std::function<void(ssl_ctx_st&)>;

/// One connection to a collector. Failures throw. The caller keeps SIGPIPE from its thread.
class Link {
 public:
  Link(const config::Collector& collector, const Trust& trust, Patience& patience);

  /// On a datagram socket, one message.
  void send(std::string_view bytes);
  /// The next bytes that arrive. Empty at the end.
  std::string receive();
  /// Closes a stream once the peer has read it: closing at once could reset it with data unread.
  void finish();

 private:
  void connect_local(const std::string& path);
  void connect_remote(const config::Collector& collector);
  void start_tls(const std::string& host, const Trust& trust);
  void await(short events);
  /// Repeats a call of OpenSSL or the kernel until it need not wait. Returns its result.
  std::size_t complete(short events, const std::function<long()>& call);

  Patience& patience_;
  sys::Descriptor socket_;
  std::shared_ptr<ssl_st> tls_;
};

}  // namespace devbox::audit
