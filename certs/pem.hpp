#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace devbox::certs {

/// The `CERTIFICATE` blocks of a PEM text, each from its first dash to its last.
std::vector<std::string_view> certificate_blocks(std::string_view text);

/// The bytes that one such block encodes. Empty if it is not base64.
std::string to_der(std::string_view block);

}  // namespace devbox::certs
