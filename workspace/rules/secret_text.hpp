#pragma once

#include <string_view>

/// Tells secrets from other text, by its look.
namespace devbox::workspace {

/// A long run of letters and digits, which no word or model name has, or a known form of token.
bool holds_token(std::string_view text);

/// A variable whose name says that it holds a secret, or the host's proxy or trust settings, which
/// would override the sandbox's.
bool stays_outside(std::string_view variable);

/// Whether `text` has a URL with a password or a token before its host.
bool has_url_credentials(std::string_view text);

/// Whether `content` starts as a private key in PEM, OpenSSH or PuTTY form does.
bool is_private_key(std::string_view content);

/// Whether `content` is PEM with certificates or public keys, and nothing else of worth.
bool is_public_pem(std::string_view content);

}  // namespace devbox::workspace
