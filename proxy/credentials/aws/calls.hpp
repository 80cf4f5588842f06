#pragma once

#include "config/policy/host.hpp"
#include "proxy/credentials/aws/signature.hpp"
#include "proxy/http/failure.hpp"

/// Which calls devbox signs. One that answers with a credential would put a real one inside.
namespace devbox::proxy::credentials::aws {

/// Whether the body may name the call, and so must be read before it is signed.
bool may_name_call_in_body(const Head& request, const Claim& claim);

/// `body` is empty unless it may name the call.
std::optional<Failure> check_call(const config::Host& host, const Head& request,
                                  std::string_view body, const Claim& claim, const Key& key);

}  // namespace devbox::proxy::credentials::aws
