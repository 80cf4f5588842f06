#pragma once

#include <optional>

#include "proxy/http/message.hpp"
#include "proxy/operations/findings.hpp"

namespace devbox::proxy::operations {

/// The API that an honest client's request is of, by a glance at its head.
std::optional<config::Api> apparent_api(const Head& head);

/// Reads a request as each of `apis`. `body` is whole, but for a push. With a Content-Encoding it
/// is unreadable.
Findings read_request(config::ApiSet apis, const Head& head, std::string_view body);

}  // namespace devbox::proxy::operations
