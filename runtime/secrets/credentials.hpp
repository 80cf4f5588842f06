#pragma once

#include <functional>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "config/locations.hpp"
#include "config/policy/settings.hpp"
#include "proxy/credentials/login/file.hpp"
#include "proxy/credentials/scan/watchlist.hpp"
#include "runtime/secrets/masked_value.hpp"
#include "sandbox/files/plan.hpp"

namespace devbox::proxy::credentials {
class Vault;
}

namespace devbox::runtime {

class SecretSources;

/// The secrets of one run: real values for the proxy, and stand-ins for the sandbox.
class RunCredentials {
 public:
  /// Reads the values, and puts stand-ins into the variables and the private home of `files`.
  /// `settings` and `locations` must outlive it.
  RunCredentials(const config::Settings& settings, const config::Locations& locations,
                 sandbox::FilePlan& files);
  ~RunCredentials();

  /// The host's files of the run's logins.
  std::vector<proxy::credentials::LoginStore*> logins();

  /// For the proxy's copy of this object, which can reach no file. `next_login` stands in for each
  /// of `logins` in turn.
  proxy::credentials::Vault& arm(
      proxy::credentials::TrackedFiles tracked_files,
      const std::function<proxy::credentials::LoginStore&()>& next_login);

  /// Call it once the proxy is gone. Returns what to tell the user.
  std::vector<std::string> finish();

 private:
  proxy::credentials::Vault& opened();
  void bind_secrets(const SecretSources& sources, sandbox::FilePlan& files);
  void offer_logins(const SecretSources& sources, sandbox::FilePlan& files);

  const config::Settings& settings_;
  const config::Locations& locations_;
  std::list<proxy::credentials::LoginFile> login_files_;
  std::unique_ptr<proxy::credentials::Vault> vault_;
};

/// The project's seed for stand-ins: 32 random bytes. To lose it costs nothing but new stand-ins.
std::string project_seed(const config::Locations& locations);

/// One line for each secret, with its hosts and its source. Reads no value.
std::vector<std::string> describe_secrets(const config::Settings& settings);

}  // namespace devbox::runtime
