#pragma once

#include <string>

#include "config/policy/verdict.hpp"

namespace devbox::runtime {

/// A copy of a `config::Access`, to keep or to send.
struct OwnedAccess {
  static OwnedAccess of(const config::Access& access) {
    return {access.protocol,
            access.host,
            access.port,
            std::string(access.method),
            std::string(access.target),
            std::string(access.operations.words),
            access.operations.read};
  }
  config::Access view() const { return {protocol, host, port, method, target, {operations, read}}; }

  config::Protocol protocol;
  config::Host host;
  std::uint16_t port;
  std::string method;
  std::string target;
  std::string operations;
  config::ApiSet read;
};

}  // namespace devbox::runtime
