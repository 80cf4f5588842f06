#pragma once

#include <openssl/ssl.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "certs/handle.hpp"
#include "sys/descriptor.hpp"

namespace devbox::bench {

/// A blocking HTTPS connection that verifies its peer and throws on any failure.
///
/// It goes through $HTTPS_PROXY with CONNECT, or straight to $REVERSE_PROXY, where one is set.
class Connection {
 public:
  /// With `earlier`, it resumes that one's session.
  explicit Connection(std::string host, const Connection* earlier = nullptr);

  int descriptor() const { return socket_.get(); }
  /// The protocol version, key exchange group and cipher.
  std::string security() const;

  void get(std::string_view path);
  void post_json(std::string_view path, std::string_view body);
  void put(std::string_view path, std::uint64_t size);
  /// Reads one whole response, which must be a success, and returns the size of its body.
  std::uint64_t receive();

 private:
  void write(std::string_view bytes);
  std::string_view read();

  std::string host_;
  sys::Descriptor socket_;
  certs::Handle<SSL, SSL_free> tls_;
};

}  // namespace devbox::bench
