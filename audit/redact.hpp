#pragma once

#include <string>
#include <string_view>

namespace devbox::audit {

/// Appends a request target without what may be a secret: user information, the fragment, the
/// query's values, and any part of the query that does not look like a name. "/a?k=v" is "/a?k=".
void append_redacted_target(std::string& out, std::string_view target);

}  // namespace devbox::audit
