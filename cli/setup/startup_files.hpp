#pragma once

#include <string>
#include <vector>

#include "config/locations.hpp"

namespace devbox::cli {

/// The one line that `devbox setup` keeps in a shell's start-up file.
struct StartupLine {
  sys::Path file;
  std::string line;
};

/// The lines for the user's login shell, and for each other shell that they have configured.
std::vector<StartupLine> startup_lines(const config::Locations& locations,
                                       const sys::Path& posix_hook, const sys::Path& fish_hook);

/// `content` with `line` in place of an earlier one of devbox's, or else at its end.
std::string with_startup_line(std::string_view content, std::string_view line);

/// `content` as it was before, with whatever the user has changed since.
std::string without_startup_line(std::string_view content);

/// Nothing if the file is missing.
std::optional<std::string> read_startup_file(const sys::Path& file);

/// In place, so that the file keeps its owner, mode and links, as into a repository of dotfiles.
void write_startup_file(const sys::Path& file, std::string_view content);

}  // namespace devbox::cli
