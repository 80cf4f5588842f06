#pragma once

#include <string>
#include <string_view>

namespace devbox::proxy::credentials::aws {

/// Takes out of an error's `body` what it repeats of a signed request: the `signature`, with which
/// anybody could send that again, and the dumps in which S3 spells the session token byte by byte.
void remove_echoes(std::string& body, std::string_view signature);

}  // namespace devbox::proxy::credentials::aws
