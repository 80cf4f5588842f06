#pragma once

#include <memory>
#include <optional>
#include <string>

#include "certs/authority.hpp"
#include "certs/roots.hpp"
#include "proxy/http/failure.hpp"
#include "proxy/io/stream.hpp"

namespace devbox::proxy {

struct FreeTlsContext {
  void operator()(ssl_ctx_st* context) const;
};
using TlsContext = std::unique_ptr<ssl_ctx_st, FreeTlsContext>;

/// What a TLS client says before it knows who it talks to.
struct Hello {
  std::string server_name;
  /// It lists application protocols, and none of them is HTTP.
  bool other_protocol = false;
};

/// The application protocols to offer an origin.
enum class Alpn { nothing, http1, both };

/// Makes the TLS connections of both sides. Each context is built when first needed, which keeps
/// OpenSSL's set-up off the launch path.
class TlsFactory {
 public:
  TlsFactory(certs::Authority* authority, const certs::Roots* roots);

  /// What the handshake of `accept` learns. It must outlive that handshake.
  struct ServerHandshake {
    const config::Host& dialled;
    std::string server_name;
  };

  /// Does ahead what the handshakes for `host` would begin with.
  void prepare(const config::Host& host);

  /// The server side for a client. It presents the name that the client asks for, even one that is
  /// refused later, so that the client can read the refusal.
  Tls accept(ServerHandshake& handshake);
  /// The client side for an origin, which verifies the certificate for `host`.
  Tls connect(const config::Host& host, Alpn alpn);

  /// Reads a client's hello without answering: `blocked` until `bytes` hold all of it.
  Io read_hello(std::string_view bytes, Hello& hello);

 private:
  const TlsContext& downstream();
  const TlsContext& upstream();

  certs::Authority* authority_;
  const certs::Roots* roots_;
  TlsContext downstream_;
  TlsContext upstream_;
  TlsContext reader_;
};

bool negotiated_http(const Stream& stream);
bool negotiated_http2(const Stream& stream);

/// After a failed handshake: the origin speaks none of the offered protocols.
bool refused_protocols(const Stream& stream);

/// Why the handshake with a client that wanted `authority` failed.
Failure client_handshake_failure(const Stream& stream, const std::string& authority);

/// Why the handshake with the origin `host` failed.
Failure origin_handshake_failure(const Stream& stream, const config::Host& host);

}  // namespace devbox::proxy
