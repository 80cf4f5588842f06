#pragma once

#include "proxy/admission/services.hpp"
#include "proxy/filters/collected_reply.hpp"

namespace devbox::proxy {

/// Sends devbox's own `request` for `client`, admitted and logged like any other. Returns when
/// `reply` is complete or `time` has passed, and calls `meanwhile` every few seconds until then.
Task<> send_internal_request(Client client, Message request, std::shared_ptr<CollectedReply> reply,
                             Clock::duration time, std::function<void()> meanwhile = {});

}  // namespace devbox::proxy
