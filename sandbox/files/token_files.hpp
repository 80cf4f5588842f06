#pragma once

#include <string>
#include <vector>

#include "sandbox/files/layout.hpp"

/// Keeps the tokens in the user's own scripts outside.
namespace devbox::sandbox {

/// What to make of 40 hex digits in quotes, which some tokens are too.
enum class CommitIds { suspect, expected };

/// Empty for a file that is no small text.
std::string script_text(const sys::Path& file);

/// By its name or its text. Not so a file that is shown already, as by the user's grant.
bool is_withheld(const Layout& layout, const sys::Path& file, CommitIds ids = CommitIds::suspect);

/// Those below `directory`, relative to it. Ask before it is shown, and cover them afterwards.
std::vector<sys::Path> withheld_in(const Layout& layout, const sys::Path& directory,
                                   CommitIds ids = CommitIds::suspect);
/// `inside` is a second place where `directory` is shown, or empty.
void cover_withheld(Layout& layout, const std::vector<sys::Path>& names, const sys::Path& directory,
                    const sys::Path& inside = {});

}  // namespace devbox::sandbox
