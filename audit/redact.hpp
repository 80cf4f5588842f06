#pragma once

#include <string>
#include <string_view>

namespace devbox::audit {

/// Appends a request target without what may be a secret: user information, the fragment, the
/// query's values, and any part of the query that does not look like a name. "/a?k=v" is "/a?k=".
void append_redacted_target(std::string& out, std::string_view target);

/// `text` without the values of keys that suggest a secret (JSON, forms, `KEY=value`, `key: value`)
/// and without words that look like tokens.
std::string redacted_text(std::string_view text);

/// A header field's value, or "[redacted]" if its name suggests a secret.
std::string redacted_field(std::string_view name, std::string_view value);

}  // namespace devbox::audit
