#include "proxy/tls/factory.hpp"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <stdexcept>

namespace devbox::proxy {
namespace {

// ALPN lists in wire form (RFC 7301, 3.1).
constexpr std::string_view http1_only = "\x08http/1.1";
constexpr std::string_view http2_first = "\x02h2\x08http/1.1";
constexpr std::string_view any_http = "\x02h2\x08http/1.1\x08http/1.0";

const unsigned char* wire(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

void require(bool done) {
  if (done) return;
  ERR_clear_error();
  throw std::runtime_error("OpenSSL cannot set up a connection");
}

TlsContext make_context(const SSL_METHOD* method) {
  TlsContext context(SSL_CTX_new(method));
  require(context != nullptr);
  // The system's settings may ask for more.
  if (SSL_CTX_get_min_proto_version(context.get()) < TLS1_2_VERSION) {
    SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  }
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  return context;
}

Tls make_connection(const TlsContext& context, void* data) {
  Tls tls(SSL_new(context.get()));
  require(tls != nullptr && SSL_set_app_data(tls.get(), data) == 1);
  return tls;
}

int select_http(SSL*, const unsigned char** chosen, unsigned char* size,
                const unsigned char* offered, unsigned offered_size, void*) {
  const int result = SSL_select_next_proto(const_cast<unsigned char**>(chosen), size,
                                           wire(any_http), any_http.size(), offered, offered_size);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

TlsFactory::ServerHandshake& handshake_of(SSL* tls) {
  return *static_cast<TlsFactory::ServerHandshake*>(SSL_get_app_data(tls));
}

/// Unlike `present_leaf`, this is called for a resumed session too.
int note_server_name(SSL* tls, int*, void*) {
  const char* name = SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name);
  handshake_of(tls).server_name = name != nullptr ? name : "";
  return SSL_TLSEXT_ERR_OK;
}

int present_leaf(SSL* tls, void* authority) {
  const auto& handshake = handshake_of(tls);
  const auto named = config::Host::parse(handshake.server_name);
  return static_cast<certs::Authority*>(authority)->present(*tls,
                                                            named ? *named : handshake.dialled);
}

std::string_view extension(SSL* tls, unsigned type) {
  const unsigned char* bytes = nullptr;
  std::size_t size = 0;
  if (SSL_client_hello_get0_ext(tls, type, &bytes, &size) != 1) return {};
  return {reinterpret_cast<const char*>(bytes), size};
}

int note_hello(SSL* tls, int*, void*) {
  auto& hello = *static_cast<Hello*>(SSL_get_app_data(tls));
  // The list's length, a type, the name's length, the name (RFC 6066, 3). A second name would
  // become part of the first here, which then matches no host.
  const std::string_view names = extension(tls, TLSEXT_TYPE_server_name);
  if (!names.empty()) {
    if (names.size() <= 5) return SSL_CLIENT_HELLO_ERROR;
    const std::size_t declared = wire(names)[3] * 256U + wire(names)[4];
    if (declared != names.size() - 5) return SSL_CLIENT_HELLO_ERROR;
    hello.server_name = names.substr(5);
  }
  const std::string_view protocols =
      extension(tls, TLSEXT_TYPE_application_layer_protocol_negotiation);
  hello.other_protocol = !protocols.empty() && protocols.find("\x02h2") == protocols.npos &&
                         protocols.find("\x08http/1.") == protocols.npos;
  return SSL_CLIENT_HELLO_RETRY;
}

std::string_view negotiated(const Stream& stream) {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  if (stream.tls() != nullptr) SSL_get0_alpn_selected(stream.tls(), &name, &size);
  return {reinterpret_cast<const char*>(name), size};
}

/// OpenSSL lets no wildcard stand for a label with an underscore, as curl and browsers do. It does
/// find the wildcard's own spelling, which like them needs two labels after the star.
std::optional<std::string> missed_wildcard(std::string_view name) {
  const std::size_t dot = name.find('.');
  if (name.find('_') > dot || dot == name.rfind('.')) return std::nullopt;
  return "*" + std::string(name.substr(dot));
}

}  // namespace

void FreeTlsContext::operator()(ssl_ctx_st* context) const { SSL_CTX_free(context); }

TlsFactory::TlsFactory(certs::Authority* authority, const certs::Roots* roots)
    : authority_(authority), roots_(roots) {}

const TlsContext& TlsFactory::downstream() {
  if (downstream_) return downstream_;
  downstream_ = make_context(TLS_server_method());
  SSL_CTX_set_cert_cb(downstream_.get(), present_leaf, authority_);
  SSL_CTX_set_alpn_select_cb(downstream_.get(), select_http, nullptr);
  SSL_CTX_set_tlsext_servername_callback(downstream_.get(), note_server_name);
  // A ticket holds its session, so none is kept here. Without one, GnuTLS waits for 60 ms.
  SSL_CTX_set_num_tickets(downstream_.get(), 1);
  // These bytes never leave the machine, so the cheapest cipher comes first.
  SSL_CTX_set_ciphersuites(
      downstream_.get(),
      "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
  SSL_CTX_set_options(downstream_.get(),
                      SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  return downstream_;
}

const TlsContext& TlsFactory::upstream() {
  if (upstream_) return upstream_;
  TlsContext context = make_context(TLS_client_method());
  SSL_CTX_set_options(context.get(), SSL_OP_NO_TICKET);
  roots_->install(*context);
  return upstream_ = std::move(context);
}

void TlsFactory::prepare(const config::Host& host) {
  authority_->prepare(host);
  downstream();
  upstream();
}

Tls TlsFactory::accept(ServerHandshake& handshake) {
  Tls tls = make_connection(downstream(), &handshake);
  SSL_set_accept_state(tls.get());
  return tls;
}

Tls TlsFactory::connect(const config::Host& host, Alpn alpn) {
  Tls tls = make_connection(upstream(), nullptr);
  roots_->install(*tls, host.text());
  X509_VERIFY_PARAM* checks = SSL_get0_param(tls.get());
  // A common name does not name a server (RFC 9110, 4.3.4).
  X509_VERIFY_PARAM_set_hostflags(
      checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  const char* text = host.text().c_str();
  if (host.address()) {
    require(X509_VERIFY_PARAM_set1_ip_asc(checks, text) == 1);
  } else {
    require(X509_VERIFY_PARAM_set1_host(checks, text, 0) == 1 &&
            SSL_set_tlsext_host_name(tls.get(), text) == 1);
    if (const auto wildcard = missed_wildcard(host.text())) {
      require(X509_VERIFY_PARAM_add1_host(checks, wildcard->c_str(), 0) == 1);
    }
  }
  if (alpn != Alpn::nothing) {
    const std::string_view list = alpn == Alpn::both ? http2_first : http1_only;
    require(SSL_set_alpn_protos(tls.get(), wire(list), static_cast<unsigned>(list.size())) == 0);
  }
  SSL_set_connect_state(tls.get());
  return tls;
}

Io TlsFactory::read_hello(std::string_view bytes, Hello& hello) {
  if (!reader_) {
    reader_ = make_context(TLS_server_method());
    SSL_CTX_set_client_hello_cb(reader_.get(), note_hello, nullptr);
  }
  const Tls tls = make_connection(reader_, &hello);
  BIO* source = BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size()));
  SSL_set_bio(tls.get(), source, BIO_new(BIO_s_null()));
  require(source != nullptr);
  BIO_set_mem_eof_return(source, -1);
  const int error = SSL_get_error(tls.get(), SSL_accept(tls.get()));
  ERR_clear_error();
  if (error == SSL_ERROR_WANT_CLIENT_HELLO_CB) return Io::ok;
  return error == SSL_ERROR_WANT_READ ? Io::blocked : Io::failed;
}

bool negotiated_http(const Stream& stream) { return !negotiated(stream).empty(); }

bool negotiated_http2(const Stream& stream) { return negotiated(stream) == "h2"; }

bool refused_protocols(const Stream& stream) {
  return stream.tls_error() == SSL_R_TLSV1_ALERT_NO_APPLICATION_PROTOCOL;
}

Failure client_handshake_failure(const Stream& stream, const std::string& authority) {
  const std::string cause = stream.error().empty() ? "it hung up" : stream.error();
  // Clients say so with an alert, with an alert that cannot be read yet, or by leaving.
  const bool saw_certificate = SSL_get_certificate(stream.tls()) != nullptr &&
                               SSL_get_pending_cipher(stream.tls()) != nullptr;
  if (!saw_certificate) {
    return {400, "client_tls", "the TLS handshake with the client failed: " + cause};
  }
  return {400, "certificate_rejected",
          fmt::format("the client did not accept devbox's certificate ({}); if it pins its own, "
                      "tunnel it with: devbox allow tcp://{}",
                      cause, authority)};
}

Failure origin_handshake_failure(const Stream& stream, const config::Host& host) {
  const long verdict = SSL_get_verify_result(stream.tls());
  if (verdict != X509_V_OK) {
    return {502, "origin_certificate",
            fmt::format("the certificate of {} is not valid: {}", host.text(),
                        X509_verify_cert_error_string(verdict)),
            "if a CA of your own signed it, name its file in SSL_CERT_FILE when you start devbox"};
  }
  return {502, "origin_tls",
          fmt::format("the TLS handshake with {} failed: {}", host.text(),
                      stream.error().empty() ? "it closed the connection" : stream.error())};
}

}  // namespace devbox::proxy
