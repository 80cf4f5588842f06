#pragma once

#include <optional>

#include "proxy/http/refusal.hpp"
#include "proxy/operations/findings.hpp"

namespace devbox::proxy::operations {

/// A refusal as a server of the request's API would put it, so that the client passes its words on.
/// Nothing where the ordinary one serves better.
std::optional<OwnReply> refusal_for(const Head& request, const Findings& found,
                                    const Failure& failure);

}  // namespace devbox::proxy::operations
