#pragma once

#include <string_view>

/// What to leave out of the user's settings files when the sandbox gets a copy.
namespace devbox::sandbox {

/// A long run of letters and digits, which no word or model name has, or a known form of token.
bool holds_token(std::string_view text);

/// A variable whose name says that it holds a secret, or the host's proxy or trust settings, which
/// would override the sandbox's.
bool stays_outside(std::string_view variable);

}  // namespace devbox::sandbox
