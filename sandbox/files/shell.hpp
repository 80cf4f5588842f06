#pragma once

#include <string>
#include <string_view>

#include "sandbox/files/layout.hpp"

namespace devbox::sandbox {

/// Shows the start-up files of bash, zsh and fish read-only, less the secrets in them, and has each
/// shell mark its prompt.
void add_shell_files(Layout& layout, const Environment& host);

/// `script` with each assignment of a secret made harmless. Its other lines work as before.
std::string script_without_secrets(std::string_view script);

}  // namespace devbox::sandbox
