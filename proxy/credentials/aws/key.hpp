#pragma once

#include <string>
#include <vector>

namespace devbox::proxy::credentials::aws {

struct Credentials {
  std::string key_id;
  std::string secret;
  std::string session_token;  ///< Empty for a long-term key.
};

struct Key : Credentials {
  std::vector<std::string> services;  ///< That the user has named.
};

}  // namespace devbox::proxy::credentials::aws
