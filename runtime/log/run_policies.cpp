#include "runtime/log/run_policies.hpp"

#include "audit/log_file.hpp"
#include "audit/read/run_log.hpp"
#include "runtime/log/directory.hpp"

namespace devbox::runtime {

audit::Event RunPolicies::start_of(const std::string& run) const {
  for (const auto& [path, project] : directories_) {
    const auto log = audit::OpenLog::open(
        {.path = path / (run + audit::log_extension), .project = project}, audit::ignore_warning);
    if (const auto events = log ? log->events() : std::vector<audit::Event>(); !events.empty()) {
      return events.front();
    }
  }
  return {};
}

const RunPolicies::Policy& RunPolicies::of(const std::string& run) {
  auto& of_run = by_run_[run];
  if (of_run) return *of_run;
  const audit::Event start = start_of(run);
  const audit::RunInfo& info = start.info;
  std::vector key{start.project, info.command, info.profile};
  key.insert(key.end(), info.profile_rules.begin(), info.profile_rules.end());
  auto& policy = by_info_[key];
  if (!policy) {
    config::Request request{.draft = draft_};
    // The log has no arguments to select a profile's subcommand by, but it has what they selected.
    request.overrides.allow = info.profile_rules;
    request.overrides.profile = info.profile.empty() ? "none" : info.profile;
    if (!info.command.empty()) request.command = {info.command};
    policy = std::make_shared<const Policy>(
        config::load_settings(locations_of(start.project, locations_), request));
  }
  return *(of_run = policy);
}

const config::NetworkPolicy& RunPolicies::lenient(const std::string& run) try {
  return of(run).rules;
} catch (const sys::Error&) {
  return (by_run_[run] = std::make_shared<const Policy>(config::Settings{}))->rules;
}

}  // namespace devbox::runtime
