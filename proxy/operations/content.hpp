#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "proxy/http/message.hpp"
#include "proxy/operations/findings.hpp"

/// How a request's fields say that its body is to be read. These throw `Unreadable`.
namespace devbox::proxy::operations {

/// The value of a field that servers would differ on if it came twice.
std::optional<std::string_view> only_field(const Head& head, std::string_view name);

/// In lower case, and empty without a Content-Type. The charset has to be UTF-8.
std::string media_type(const Head& head);

bool is_encoded(const Head& head);

/// `body` without its Content-Encoding, up to `limits::operation_body_bytes`.
std::string decoded_body(const Head& head, std::string_view body);

Unreadable body_too_large();

}  // namespace devbox::proxy::operations
