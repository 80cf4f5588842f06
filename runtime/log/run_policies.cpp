#include "runtime/log/run_policies.hpp"

#include "audit/log_file.hpp"
#include "audit/read/run_log.hpp"
#include "runtime/log/directory.hpp"

namespace devbox::runtime {

audit::RunInfo RunPolicies::info_of(const std::string& run) const {
  const sys::Path path = log_directory(locations_) / (run + audit::log_extension);
  const auto log = audit::OpenLog::open({.path = path}, audit::ignore_warning);
  return log ? log->info : audit::RunInfo{};
}

std::string RunPolicies::command_of(const std::string& run) const { return info_of(run).command; }

const RunPolicies::Policy& RunPolicies::of(const std::string& run) {
  auto& of_run = by_run_[run];
  if (of_run) return *of_run;
  const audit::RunInfo info = info_of(run);
  auto& policy = by_info_[info];
  if (!policy) {
    config::Request request{.draft = draft_};
    // The log has no arguments to select a profile's subcommand by, but it has what they selected.
    request.overrides.allow = info.profile_rules;
    request.overrides.profile = info.profile.empty() ? "none" : info.profile;
    if (!info.command.empty()) request.command = {info.command};
    policy = std::make_shared<const Policy>(config::load_settings(locations_, request).network);
  }
  return *(of_run = policy);
}

const config::NetworkPolicy& RunPolicies::lenient(const std::string& run) try {
  return of(run).rules;
} catch (const sys::Error&) {
  return (by_run_[run] = std::make_shared<const Policy>(config::NetworkSettings{}))->rules;
}

}  // namespace devbox::runtime
