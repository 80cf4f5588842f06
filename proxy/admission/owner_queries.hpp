#pragma once

#include <functional>
#include <optional>

#include "proxy/admission/setup.hpp"

namespace devbox::proxy {

/// The call by which the proxy learns the process behind a flow, which it cannot see from its
/// confinement. It sends the next without waiting for the reply.
struct OwnerQuery {
  using Reply = std::optional<audit::Process>;
  Flow flow;
};

using FindOwner = std::function<OwnerQuery::Reply(const Flow&)>;

}  // namespace devbox::proxy
