#include <array>

#include "cli/doctor/check.hpp"
#include "runtime/plan/plan.hpp"
#include "sys/error.hpp"

namespace devbox::cli {

std::vector<Check> check_user_setup(const config::Request& request) try {
  using enum Check::Status;
  const auto locations = config::Locations::discover();
  const runtime::RunPlan plan(locations, request, config::load_settings(locations, request));
  const sandbox::FilePlan files = runtime::plan_run_files(plan, {});

  std::vector<Check> rows;
  if (files.program.empty()) {
    rows.push_back({"command", failed, request.command.front() + " is not on PATH"});
  } else {
    const std::string program = config::display_path(files.program, locations);
    rows.push_back({"command", ok, program + ", with the profile " + plan.settings.profile.name});
  }
  for (const auto& item : files.user_setup.items()) {
    const auto state = static_cast<std::size_t>(item.state);
    rows.push_back({std::array{"comes along", "stays outside", "stops the launch"}.at(state),
                    std::array{ok, warning, failed}.at(state),
                    item.what + (item.detail.empty() ? "" : ": " + item.detail), item.fix});
  }
  for (const auto* notes : {&plan.settings.notes, &files.notices}) {
    for (const std::string& note : *notes) rows.push_back({"note", warning, note});
  }
  return rows;
} catch (const sys::Error& error) {
  return {{"stops the launch", Check::Status::failed, error.what(), error.remedy()}};
}

}  // namespace devbox::cli
