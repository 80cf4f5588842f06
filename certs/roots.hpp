#pragma once

#include <memory>
#include <string>
#include <vector>

struct ssl_ctx_st;
struct ssl_st;

namespace devbox::certs {

/// The certificates that the host trusts: the system's, those that the host's environment names
/// (`SSL_CERT_FILE`, `SSL_CERT_DIR`, `NODE_EXTRA_CA_CERTS`), and `extra_files`.
class Roots {
 public:
  /// Reads the files and parses nothing, which keeps it cheap enough for every launch.
  explicit Roots(const std::vector<std::string>& extra_files);
  ~Roots();

  /// Their certificates as one PEM bundle, without anything else that the files hold.
  const std::string& pem() const;

  /// Makes `context` verify peers against these roots, which must outlive it.
  void install(ssl_ctx_st& context) const;

  /// Trusts the certificates in `pem` too, for `host` alone.
  void add_for(const std::string& host, const std::string& pem);
  /// Makes a connection to `host` verify against those as well, if it has any. For one thread.
  void install(ssl_st& connection, const std::string& host) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace devbox::certs
