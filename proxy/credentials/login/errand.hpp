#pragma once

#include "proxy/credentials/login/store.hpp"
#include "proxy/services.hpp"

namespace devbox::proxy::credentials {

struct Message {
  Head head;
  std::string body;
};

/// Sends devbox's own `request` for `client`, judged and logged like any other, and returns the
/// reply with its body decoded. Keeps `locks` from going stale meanwhile.
Task<Result<Message>> run_errand(Client client, Message request, const LoginLock& locks);

}  // namespace devbox::proxy::credentials
