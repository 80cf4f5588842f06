#pragma once

#include "proxy/credentials/vault.hpp"
#include "proxy/leg.hpp"
#include "proxy/passage.hpp"

namespace devbox::proxy::credentials {

/// Answers an admitted `request` to the token URL of `login`, with stand-ins, or fails `passage`.
///
/// A refresh token works once, so its successor must reach the host's file whatever the sandbox
/// does. devbox therefore sends a request of its own, under the agent's locks, in a task that
/// outlives the client's connection and that a closing proxy waits for.
Task<> answer_token_request(const Client& client, Passage& passage, StoredLogin& login,
                            Leg& downstream, Head& request, Wakeup& wakeup);

}  // namespace devbox::proxy::credentials
