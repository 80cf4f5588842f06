#pragma once

#include "config/discover/package_settings.hpp"
#include "config/policy/network_settings.hpp"
#include "config/user_setup.hpp"

namespace devbox::config {

/// A credential of the user's own settings, and the registry that it is for.
struct RegistryLogin {
  enum class Form {
    bearer,
    bare,              ///< cargo's: the token is the whole header.
    password,          ///< With `user`.
    encoded_password,  ///< The same in base64.
    encoded_pair,      ///< `USER:PASSWORD` in base64.
    escaped_pair,      ///< `USER:PASSWORD` as it stands in a URL.
    cargo_provider,    ///< `command` speaks cargo's protocol; `value` is the request.
  };

  /// The requests that get it: downloads, and npm's audits.
  std::vector<Rule> requests() const;

  std::string url;  ///< HTTPS, without a final slash.
  Form form;
  std::string value;
  std::string user;
  std::vector<std::string> command;  ///< If set, it prints the value.
  Variables variables;               ///< What the tool needs inside to go ahead.
  std::string family;
  std::string source;  ///< For people.
};

/// The logins in `sources` and `~/.netrc` for the registries that `network` may let a run reach,
/// one for each URL, with `tool`'s own preferred. What cannot be used goes into `setup`.
std::vector<RegistryLogin> find_registry_logins(const std::vector<PackageSource>& sources,
                                                std::string_view netrc, const Variables& host,
                                                const NetworkSettings& network,
                                                std::string_view tool, UserSetup& setup);

/// The content of the user's `.netrc`, unless a sandbox can write it.
std::string read_netrc(const Locations& locations, const Variables& host,
                       std::span<const sys::Path> writable);

}  // namespace devbox::config
