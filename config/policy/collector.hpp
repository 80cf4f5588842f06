#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace devbox::config {

/// Where log records are shipped to.
struct Collector {
  enum class Protocol { syslog, otlp };
  enum class Transport { local, udp, tcp, tls };

  /// "local", `unix:///PATH`, or `udp://`, `tcp://` or `tls://` with `HOST[:PORT]`. Throws.
  static Collector syslog(std::string_view text);
  /// An `http://` or `https://` URL. Without a path it gets "/v1/logs". Throws.
  static Collector otlp(std::string_view text);

  Protocol protocol;
  Transport transport;
  std::string host;
  std::uint16_t port = 0;
  std::string authority;  ///< As a Host field has it.
  std::string path;       ///< Of the socket, or of the URL.
};

}  // namespace devbox::config
