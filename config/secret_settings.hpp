#pragma once

#include <string>
#include <vector>

#include "config/rule.hpp"

namespace devbox::config {

/// A credential that the proxy adds. Holds where the value comes from, never the value.
struct Secret {
  std::string name;  ///< The variable that holds the stand-in inside.
  std::vector<Rule> hosts;
  std::string header = "Authorization";
  bool pin = true;  ///< Refuse other credentials on `hosts`.

  /// At most one is set. With none, the value is the host's variable `name`.
  std::string from_env;
  std::string from_file;
  std::vector<std::string> from_command;

  bool optional = false;  ///< A missing value is no error, as for a profile's API key.
  std::string source;     ///< Where the entry is written.
};

}  // namespace devbox::config
