#include "runtime/files/gate_services.hpp"

#include "config/load/loader.hpp"
#include "proxy/credentials/stand_in.hpp"
#include "runtime/secrets/credentials.hpp"
#include "sandbox/files/plan.hpp"

namespace devbox::runtime {

workspace::MakeStandIn stand_ins_of(const config::Locations& locations) {
  return std::bind_front(&proxy::credentials::StandIns::for_value,
                         proxy::credentials::StandIns(project_seed(locations)));
}

ReviewPlan::ReviewPlan(const config::Locations& locations, const std::string& profile)
    : ReviewPlan(locations, profile, config::load_settings(locations, {})) {}

ReviewPlan::ReviewPlan(const config::Locations& locations, const std::string& profile,
                       config::Settings settings) {
  settings.fs.project_writable = true;
  sandbox::FilePlan files = sandbox::plan_files(
      settings, locations, {.directory = locations.directory, .host = sandbox::host_environment()});
  plan = std::move(files.workspace);
  plan.profile = profile;
  plan.run = config::new_run_id();
  writable = std::move(files.writable);
  services = workspace::local_services(plan, writable, stand_ins_of(locations));
}

}  // namespace devbox::runtime
