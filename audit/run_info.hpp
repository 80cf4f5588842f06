#pragma once

#include <string>
#include <vector>

namespace devbox::audit {

/// What a log's first line says of its run.
struct RunInfo {
  std::string command;  ///< The program's name, without arguments.
  std::string profile;
  std::vector<std::string> profile_rules;
  std::string mode;
  std::string backend;
  std::vector<std::string> grants;  ///< What it may reach or change, such as "allow @npm".
};

}  // namespace devbox::audit
