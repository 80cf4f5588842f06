#pragma once

#include <string_view>

#include "config/tokens.hpp"

/// Tells secrets from other text, by its look.
namespace devbox::workspace {

using config::has_url_credentials;
using config::holds_token;
using config::stays_outside;

/// Whether `content` starts as a private key in PEM, OpenSSH or PuTTY form does.
bool is_private_key(std::string_view content);

/// Whether `content` is PEM with certificates or public keys, and nothing else of worth.
bool is_public_pem(std::string_view content);

/// Whether `content` is that of a branch or of its log, which may have a secret's name.
bool is_git_ref(std::string_view content);

}  // namespace devbox::workspace
