#pragma once

#include <memory>

#include "config/load/loader.hpp"
#include "config/policy/network_policy.hpp"
#include "netfw/plan.hpp"
#include "sandbox/backend.hpp"
#include "sandbox/files/plan.hpp"

namespace devbox::certs {
class Authority;
class Roots;
}  // namespace devbox::certs

namespace devbox::runtime {

/// What one run is to be. Making it changes nothing.
struct RunPlan {
  RunPlan(config::Locations where, config::Request asked, config::Settings loaded);

  config::Locations locations;
  config::Request request;
  std::shared_ptr<const config::Settings> shared_settings;
  const config::Settings& settings = *shared_settings;
  std::shared_ptr<const config::NetworkPolicy> policy;
  netfw::NetworkPlan network;
};

/// What a launch makes before it can plan the files. A dry run has none of it.
struct RunCertificates {
  const certs::Authority* authority = nullptr;
  const certs::Roots* roots = nullptr;
};

/// The files and variables of the run, with all that other parts of devbox add to them.
sandbox::FilePlan plan_run_files(const RunPlan& plan, const RunCertificates& certificates);

/// `files` must outlive the result.
sandbox::SandboxPlan plan_sandbox(const RunPlan& plan, const sandbox::FilePlan& files);

/// The one place that names a back end.
std::unique_ptr<sandbox::Backend> choose_backend(const RunPlan& plan);

/// From outside `writable`. Throws a `StepError` if there is none.
sys::Path find_pasta(const std::vector<sys::Path>& writable);

}  // namespace devbox::runtime
