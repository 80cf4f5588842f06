#pragma once

#include "proxy/admission/services.hpp"
#include "proxy/credentials/login/store.hpp"

namespace devbox::proxy {

struct Message {
  Head head;
  std::string body;
};

/// Sends devbox's own `request` for `client`, admitted and logged like any other, and returns the
/// reply with its body decoded. Keeps `locks` from going stale meanwhile.
Task<Result<Message>> send_internal_request(Client client, Message request,
                                            const credentials::LoginLock& locks);

}  // namespace devbox::proxy
