#pragma once

#include <string>
#include <vector>

#include "sys/file.hpp"

namespace devbox::config {
struct Overrides;
struct Request;
}  // namespace devbox::config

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

/// Where a sandbox of the current directory can write, and so no host program is taken from.
std::vector<sys::Path> own_project();

/// Takes the steps of a real launch, with a command, one row each. It forks.
std::vector<Check> check_launch();

/// Runs a command in a VM, if `flags` or the settings choose that back end. It forks.
std::vector<Check> check_vm(const config::Overrides& flags);

/// The host's settings that bear on a launch, and the configuration for the current directory.
std::vector<Check> check_host(bool namespaces_work);

/// What `--with containers` needs. Only a feature depends on it, so no row fails. It forks.
std::vector<Check> check_containers();

/// If devbox runs in a container and a step has failed, a row with the flags that the container
/// lacks.
std::vector<Check> check_own_container(bool namespaces_work);

/// Launches a sandbox with this project's settings, and tries each promise from inside, against
/// files and listeners of its own. It forks.
std::vector<Check> check_promises(const config::Overrides& flags);

/// Plans a run of the command, and lists what becomes of each piece of the user's set-up for it.
std::vector<Check> check_user_setup(const config::Request& request);

}  // namespace devbox::cli
