#include "cli/fork_flags.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace devbox::cli {
namespace {

namespace fork = workspace::fork;

/// Stands for a bare `--fork`. No fork has this name.
constexpr const char* unnamed = "NEW FORK";

}  // namespace

void ForkFlags::declare(Command& command) {
  command.flag_with_value(
      "--fork", name_, unnamed,
      "Write the agent's state to a new fork; --fork=NAME names or resumes one");
  command.flag("--fork-project", project_, "Write the project's changes to the fork too");
  command.flag("--fork-cleanup", cleanup_, "Drop the fork at exit");
}

runtime::ForkRequest ForkFlags::request() const {
  runtime::ForkRequest request{.cleanup = cleanup_, .project = project_};
  if (name_.empty()) return request;
  if (name_ != unnamed) fork::check_name(name_);
  request.name = name_ == unnamed ? "" : name_;
  return request;
}

std::string ForkFlags::describe(const config::Locations& locations) const {
  const runtime::ForkRequest asked = request();
  if (!asked.wanted()) return {};
  const std::string name = asked.name.value_or("");
  const auto names = fork::Fork::names(locations.project_state);
  const bool resumed = std::count(names.begin(), names.end(), name) > 0;
  const bool project =
      project_ || (resumed && fork::Fork::open(locations.project_state, name).holds_project());
  return fmt::format("{:<11}{}  ({}, with {}{})\n", "fork", name.empty() ? "unnamed" : name,
                     resumed ? "resumed" : "new",
                     project ? "the project and the state" : "the state",
                     cleanup_ ? ", dropped at exit" : "");
}

}  // namespace devbox::cli
