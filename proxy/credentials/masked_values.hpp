#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace devbox::proxy::credentials {

struct MaskedValue {
  std::string key;  ///< Empty where the file gives the value no name.
  std::string value;
};

/// What is secret in a masked file: the lines of private keys, and the values that are named like a
/// credential or look random. Reads dotenv, PEM, netrc and URL lists, JSON, YAML and INI.
/// Settings such as `true`, a host name or a port are left out.
std::vector<MaskedValue> secret_values_in(std::string_view content);

}  // namespace devbox::proxy::credentials
