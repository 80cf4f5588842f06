#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/locations.hpp"
#include "config/settings.hpp"
#include "sandbox/files/plan.hpp"

namespace devbox::proxy::credentials {
class Vault;
}

namespace devbox::sandbox {
class Workspace;
}

namespace devbox::cli {

class SecretSources;

/// The secrets of one run: real values for the proxy, and stand-ins for the sandbox.
class RunCredentials {
 public:
  /// Reads the values, and puts stand-ins into the variables and the private home of `files`.
  /// `settings` and `locations` must outlive it.
  RunCredentials(const config::Settings& settings, const config::Locations& locations,
                 sandbox::FilePlan& files);
  ~RunCredentials();

  /// Arms the leak guard with the values in the masked files, before the sandbox can move any.
  /// `workspace` must outlive the proxy. Returns what to tell the user.
  std::vector<std::string> watch_masked(const sandbox::Workspace& workspace);

  /// For the proxy. Null if the run has nothing to guard.
  proxy::credentials::Vault* vault() const;

  /// Call it once the proxy is gone. Returns what to tell the user.
  std::vector<std::string> finish();

 private:
  proxy::credentials::Vault& opened();
  void bind_secrets(const SecretSources& sources, sandbox::Environment& environment);
  void offer_logins(const SecretSources& sources, sandbox::FilePlan& files);

  const config::Settings& settings_;
  const config::Locations& locations_;
  std::unique_ptr<proxy::credentials::Vault> vault_;
};

/// One line for each secret, with its hosts and its source. Reads no value.
std::vector<std::string> describe_secrets(const config::Settings& settings);

}  // namespace devbox::cli
