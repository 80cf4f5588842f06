#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace devbox::config {

/// The words of a shell command, without quotes, operators and the targets of its output. Variables
/// stay as written. It serves to find the files that a command names, and never to run one.
std::vector<std::string> shell_words(std::string_view command);

}  // namespace devbox::config
