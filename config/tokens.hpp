#pragma once

#include <string_view>

/// Tells tokens from other text, by their look.
namespace devbox::config {

/// A long run of letters and digits, which no word or model name has, or a known form of token.
bool holds_token(std::string_view text);
/// The same for a setting or a command line, where a hash in a path is no token.
bool setting_holds_token(std::string_view text);
/// The same, or `name` says that it is a secret and it names no variable or file instead.
bool is_secret_setting(std::string_view name, std::string_view value);
/// For a script, where a long name with a number in it is no token either.
bool code_holds_token(std::string_view text);

/// A variable whose name says that it holds a secret, or the host's proxy or trust settings, which
/// would override the sandbox's.
bool stays_outside(std::string_view variable);

/// Whether `text` has a URL with a password or a token before its host.
bool has_url_credentials(std::string_view text);

}  // namespace devbox::config
