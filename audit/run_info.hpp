#pragma once

#include <compare>
#include <string>
#include <vector>

namespace devbox::audit {

/// What a log's first line says of its run.
struct RunInfo {
  auto operator<=>(const RunInfo&) const = default;

  std::string command;  ///< The program's name, without arguments.
  std::string profile;
  std::vector<std::string> profile_rules;
};

}  // namespace devbox::audit
