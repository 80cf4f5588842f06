#pragma once

#include <optional>
#include <string>

#include "config/locations.hpp"
#include "config/policy/settings.hpp"
#include "proxy/credentials/aws/key.hpp"
#include "sandbox/files/plan.hpp"

namespace devbox::runtime {

/// Reads secrets where the host keeps them. No error that it throws quotes a value.
class SecretSources {
 public:
  /// `files` says what the sandbox can reach. The arguments must outlive it.
  SecretSources(const config::Settings& settings, const config::Locations& locations,
                const sandbox::FilePlan& files);

  /// Nothing if the secret is optional and has no value.
  std::optional<std::string> value_of(const config::Secret& secret) const;
  /// The same for one that signs, with the key's id and any session token.
  using AwsCredentials = proxy::credentials::aws::Credentials;
  std::optional<AwsCredentials> aws_credentials_of(const config::Secret& secret) const;

  /// The host's directory of `login`.
  sys::Path directory_of(const config::Login& login) const;

 private:
  static std::string from_variable(const std::string& name);
  std::string from_file(const sys::Path& path) const;
  std::string from_command(const std::vector<std::string>& command) const;
  std::string from_agent(const config::Secret& secret) const;
  std::string read(const config::Secret& secret) const;

  const config::Settings& settings_;
  const config::Locations& locations_;
  const sandbox::FilePlan& files_;
};

struct AwsVariables {
  std::string key_id;
  std::string session_token;
};

/// The variables that go with that of an AWS secret key.
AwsVariables aws_variables(std::string_view secret_variable);

/// Where the value of `secret` comes from, for people.
std::string source_text(const config::Secret& secret);

}  // namespace devbox::runtime
