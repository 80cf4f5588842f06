#pragma once

#include <doctest/doctest.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "certs/authority.hpp"
#include "certs/handle.hpp"
#include "certs/roots.hpp"

namespace devbox::tests {

/// A client that verifies strictly against `roots`.
class TlsClient {
 public:
  explicit TlsClient(const certs::Roots& roots) {
    roots.install(*context_);
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context_.get()), X509_V_FLAG_X509_STRICT);
  }

  /// Shakes hands in memory with a server that presents `served`. Returns the verifier's result.
  long verify(certs::Authority& authority, const std::string& served, const std::string& expected) {
    const Context server_context(SSL_CTX_new(TLS_server_method()));
    const certs::Handle<SSL, SSL_free> server(SSL_new(server_context.get()));
    const certs::Handle<SSL, SSL_free> client(SSL_new(context_.get()));
    BIO* near = nullptr;
    BIO* far = nullptr;
    REQUIRE(BIO_new_bio_pair(&near, 0, &far, 0) == 1);
    SSL_set_bio(client.get(), near, near);
    SSL_set_bio(server.get(), far, far);
    REQUIRE(authority.present(*server, *config::Host::parse(served)));
    REQUIRE(SSL_set1_host(client.get(), expected.c_str()) == 1);
    for (int flight = 0; flight < 4; ++flight) {
      SSL_connect(client.get());
      SSL_accept(server.get());
    }
    const long result = SSL_get_verify_result(client.get());
    CHECK((SSL_is_init_finished(client.get()) == 1) == (result == X509_V_OK));
    return result;
  }

 private:
  using Context = certs::Handle<SSL_CTX, SSL_CTX_free>;
  Context context_{SSL_CTX_new(TLS_client_method())};
};

}  // namespace devbox::tests
