#pragma once

#include "proxy/admission/services.hpp"

/// The requests of one client connection, each handed to `exchange`.
namespace devbox::proxy {

/// A CONNECT that was granted, and the connection on which its traffic follows.
struct Connect {
  Destination destination;
  std::unique_ptr<Stream> stream;
};

Task<std::optional<Connect>> serve_http1(Client& client, std::unique_ptr<Stream> stream,
                                         Wakeup& wakeup);

Task<> serve_http2(const Client& client, std::unique_ptr<Stream> stream);

}  // namespace devbox::proxy
