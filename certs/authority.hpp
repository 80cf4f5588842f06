#pragma once

#include <memory>
#include <string>

#include "config/policy/host.hpp"

struct ssl_st;

namespace devbox::certs {

/// The certificate authority of one run. Its key exists only in this object. For one thread at a
/// time.
class Authority {
 public:
  Authority();
  ~Authority();

  /// The CA's certificate, for the sandbox to trust.
  const std::string& pem() const;

  /// Makes a server-side handshake present a leaf for `host`, issued now or taken from a bounded
  /// cache. False if OpenSSL fails.
  bool present(ssl_st& connection, const config::Host& host);
  /// Makes the leaf for `host` ahead of that.
  void prepare(const config::Host& host);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace devbox::certs
