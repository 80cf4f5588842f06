#pragma once

#include <string>
#include <vector>

namespace devbox::config {
struct Request;
}

namespace devbox::cli {

/// One row of the doctor's report.
struct Check {
  enum class Status {
    ok,
    warning,  ///< A launch works, but not every feature.
    failed,
    skipped,  ///< An earlier failure stood in the way.
  };

  std::string name;
  Status status;
  std::string detail;
  std::string remedy;
};

/// Takes the steps of a real launch, with a command, one row each. It forks.
std::vector<Check> check_launch();

/// The host's settings that bear on a launch, and the configuration for the current directory.
std::vector<Check> check_host(bool namespaces_work);

/// Launches a sandbox with this project's settings, and tries each promise from inside, against
/// files and listeners of its own. It forks.
std::vector<Check> check_promises();

/// Plans a run of the command, and lists what becomes of each piece of the user's set-up for it.
std::vector<Check> check_user_setup(const config::Request& request);

}  // namespace devbox::cli
