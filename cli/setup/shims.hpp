#pragma once

#include <string>
#include <vector>

#include "config/locations.hpp"

namespace devbox::cli {

/// The shell's hook keeps in it what `devbox shim --baseline` printed after the start-up files.
inline constexpr const char* baseline_variable = "_DEVBOX_BASELINE";

/// It lies in devbox's state, which no sandbox can see or write.
sys::Path shim_directory(const config::Locations& locations);

/// Takes the shims off this process's `PATH`, so that a tool's name means the tool.
void hide_shims();
/// Undoes that, for a command that runs outside as if devbox had not been there.
void restore_shims();

/// The first program of this name on `PATH`, as `PATH` spells it. Empty if there is none.
sys::Path find_on_path(const std::string& name);

/// The script that stands in for `tool`.
std::string shim_script(const sys::Path& devbox, const std::string& tool);

/// What a shell reads at start to put the shims first: one for bash and zsh, one for fish. It also
/// makes `devbox` a command, if that is not on `PATH`.
std::string posix_hook(const sys::Path& devbox, const sys::Path& directory,
                       const std::vector<std::string>& tools);
std::string fish_hook(const sys::Path& devbox, const sys::Path& directory,
                      const std::vector<std::string>& tools);

/// `word` as one word of a fish command.
std::string fish_word(std::string_view word);

}  // namespace devbox::cli
