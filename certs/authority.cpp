#include "certs/authority.hpp"

#define OPENSSL_SUPPRESS_DEPRECATED  // For `in_legacy_form`.
#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <ctime>
#include <random>
#include <unordered_map>

#include "certs/handle.hpp"
#include "sys/error.hpp"

namespace devbox::certs {
namespace {

using Key = Handle<EVP_PKEY, EVP_PKEY_free>;
using Certificate = Handle<X509, X509_free>;

constexpr std::size_t cached_leaves = 1024;

/// In days from now.
struct Validity {
  int from;
  int until;
};
/// Clients hold the authority for the whole run, wherever the clock is set meanwhile.
constexpr Validity authority_days{-3650, 3650};
constexpr Validity leaf_days{-1, 396};  // The longest that browsers accept.
/// Leaves are made anew once the clock has moved this far, either way.
constexpr std::time_t leaf_cache_seconds = 12L * 3600;

void require(bool succeeded) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  throw sys::Error(fmt::format("cannot make a certificate: {}", reason ? reason : "OpenSSL failed"),
                   "check that the OpenSSL configuration permits ECDSA P-256");
}

Key make_key() {
  Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  require(key != nullptr);
  return key;
}

/// To put a provider's key into a certificate, OpenSSL searches all its encoders and decoders,
/// which takes longer than the rest of a handshake. A key in this form encodes itself.
Key in_legacy_form(EVP_PKEY& key) {
  Key legacy(EVP_PKEY_new());
  const Handle<EC_KEY, EC_KEY_free> curve_key(EVP_PKEY_get1_EC_KEY(&key));
  require(legacy && curve_key && EVP_PKEY_set1_EC_KEY(legacy.get(), curve_key.get()) == 1);
  return legacy;
}

void add_to_subject(X509& certificate, int field, const std::string& value) {
  require(X509_NAME_add_entry_by_NID(X509_get_subject_name(&certificate), field, MBSTRING_UTF8,
                                     reinterpret_cast<const unsigned char*>(value.c_str()), -1, -1,
                                     0) == 1);
}

Certificate start_certificate(const std::string& common_name, Validity days, EVP_PKEY& key) {
  Certificate certificate(X509_new());
  const Handle<BIGNUM, BN_free> serial(BN_new());
  X509* raw = certificate.get();
  require(certificate && serial && X509_set_version(raw, X509_VERSION_3) == 1 &&
          BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
          BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(raw)) != nullptr &&
          X509_time_adj_ex(X509_getm_notBefore(raw), days.from, 0, nullptr) != nullptr &&
          X509_time_adj_ex(X509_getm_notAfter(raw), days.until, 0, nullptr) != nullptr &&
          X509_set_pubkey(raw, &key) == 1);
  add_to_subject(*raw, NID_organizationName, "devbox");
  if (common_name.size() <= ub_common_name) add_to_subject(*raw, NID_commonName, common_name);
  return certificate;
}

void add_extension(X509& certificate, X509& issuer, int kind, const char* value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, &issuer, &certificate, nullptr, nullptr, 0);
  const Handle<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509V3_EXT_nconf_nid(nullptr, &context, kind, value));
  require(extension && X509_add_ext(&certificate, extension.get(), -1) == 1);
}

/// Strict verifiers ask for both key identifiers (RFC 5280, 4.2.1.1 and 4.2.1.2).
void sign(X509& certificate, X509& issuer, EVP_PKEY& issuer_key) {
  require(X509_set_issuer_name(&certificate, X509_get_subject_name(&issuer)) == 1);
  add_extension(certificate, issuer, NID_subject_key_identifier, "hash");
  add_extension(certificate, issuer, NID_authority_key_identifier, "keyid:always");
  require(X509_sign(&certificate, &issuer_key, EVP_sha256()) > 0);
}

std::string to_pem(const X509& certificate) {
  const Handle<BIO, BIO_free> memory(BIO_new(BIO_s_mem()));
  require(memory && PEM_write_bio_X509(memory.get(), &certificate) == 1);
  char* text = nullptr;
  const long size = BIO_get_mem_data(memory.get(), &text);
  return {text, static_cast<std::size_t>(size)};
}

}  // namespace

struct Authority::State {
  Certificate issue(const config::Host& host);
  X509* leaf_for(const config::Host& host);

  Key key = make_key();
  Certificate certificate;
  std::string pem;
  Key leaf_key;
  Key legacy_leaf_key;
  std::unordered_map<std::string, Certificate> leaves;
  std::time_t leaves_since = 0;
};

Certificate Authority::State::issue(const config::Host& host) {
  if (!legacy_leaf_key) {
    leaf_key = make_key();
    legacy_leaf_key = in_legacy_form(*leaf_key);
  }
  Certificate leaf = start_certificate(host.text(), leaf_days, *legacy_leaf_key);
  // A Host holds no comma, so it is one entry of OpenSSL's list.
  const std::string name = (host.address() ? "IP:" : "DNS:") + host.text();
  add_extension(*leaf, *certificate, NID_subject_alt_name, name.c_str());
  add_extension(*leaf, *certificate, NID_basic_constraints, "critical,CA:FALSE");
  add_extension(*leaf, *certificate, NID_key_usage, "critical,digitalSignature");
  add_extension(*leaf, *certificate, NID_ext_key_usage, "serverAuth");
  sign(*leaf, *certificate, *key);
  return leaf;
}

Authority::Authority() {
  // Taking OpenSSL's tables apart at exit only delays it.
  require(OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr) == 1);
  state_ = std::make_unique<State>();
  // Stores look certificates up by subject, so no two runs share one.
  const std::string name = fmt::format("devbox run CA {:08x}", std::random_device{}());
  state_->certificate = start_certificate(name, authority_days, *in_legacy_form(*state_->key));
  X509& certificate = *state_->certificate;
  add_extension(certificate, certificate, NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
  add_extension(certificate, certificate, NID_key_usage, "critical,keyCertSign,cRLSign");
  sign(certificate, certificate, *state_->key);
  state_->pem = to_pem(certificate);
}

Authority::~Authority() = default;

const std::string& Authority::pem() const { return state_->pem; }

X509* Authority::State::leaf_for(const config::Host& host) try {
  if (const auto now = std::time(nullptr); std::abs(now - leaves_since) > leaf_cache_seconds) {
    leaves.clear();
    leaves_since = now;
  }
  if (const auto leaf = leaves.find(host.text()); leaf != leaves.end()) return leaf->second.get();
  if (leaves.size() >= cached_leaves) leaves.clear();
  return leaves.emplace(host.text(), issue(host)).first->second.get();
} catch (const sys::Error&) {
  return nullptr;
}

void Authority::prepare(const config::Host& host) { state_->leaf_for(host); }

bool Authority::present(ssl_st& connection, const config::Host& host) {
  X509* leaf = state_->leaf_for(host);
  // The client holds the issuer, so each handshake is spared a search for a chain.
  SSL_set_mode(&connection, SSL_MODE_NO_AUTO_CHAIN);
  return leaf != nullptr &&
         SSL_use_cert_and_key(&connection, leaf, state_->leaf_key.get(), nullptr, 1) == 1;
}

}  // namespace devbox::certs
