#include "cli/log_selection.hpp"

#include <algorithm>

#include "audit/read/query.hpp"
#include "runtime/log/events.hpp"
#include "runtime/log/file_records.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::cli {
namespace {

config::Locations locate(const SelectionFlags& flags) {
  config::Locations locations = config::Locations::discover();
  if (flags.project.empty()) return locations;
  if (flags.all) throw sys::Error("--all and --project clash", "drop one of them");
  sys::Path path = config::expand_path(flags.project, locations.home, locations.directory);
  path = weakly_canonical(path);
  if (is_directory(path)) path = config::Locations::at(locations.home, path).project;
  locations.directory = locations.project = path;
  locations.project_state = config::find_project_state(locations.state, path);
  return locations;
}

/// With its paths as records name them.
audit::FilterFlags in_project(audit::FilterFlags flags, const config::Locations& locations) {
  for (std::string& word : flags.paths) {
    const sys::Path path = config::expand_path(word, locations.real_home, locations.directory);
    word = runtime::recorded_path(sys::ResolvedPath::of(path.parent_path()).end / path.filename(),
                                  locations.project);
  }
  return flags;
}

}  // namespace

void declare_filter_flags(Command& command, SelectionFlags& selection) {
  audit::FilterFlags& flags = selection.filter;
  command.option("--run", "ID", flags.runs, "Only this run: its id, either end of that, or last");
  command.option("--since", "TIME", flags.since, "From this time: 15m, 2h, 7d, 14:30, a date");
  command.option("--until", "TIME", flags.until, "Up to this time");
  command.option("--host", "HOST", flags.hosts, "Only this host, or those under *.HOST");
  command.option("--method", "METHOD", flags.methods, "Only this HTTP method");
  command.option("--status", "CODE", flags.statuses, "Only this status, or a class such as 5xx");
  command.option("--process", "TEXT", flags.processes, "Only this pid, or commands that hold TEXT");
  command.option("--reason", "CODE", flags.reasons, "Only this reason, such as secret_leak");
  command.option("--min-sent", "SIZE", flags.min_sent, "Only what sent this much, such as 1MB");
  command.option("--min-received", "SIZE", flags.min_received, "Only what received this much");
  command.option("--decision", "WHICH", flags.decision, "Only allow, or only deny");
  command.flag("--denied", flags.denied, "The same as --decision deny");
}

void declare_project_flags(Command& command, SelectionFlags& flags) {
  command.flag("--all", flags.all, "Of all your projects");
  command.option("--project", "PATH", flags.project, "Of the project that is or was at PATH");
}

Selection::Selection(const SelectionFlags& flags, runtime::Related related)
    : all(flags.all),
      locations(locate(flags)),
      directories(all ? runtime::all_logs(locations) : runtime::related_logs(locations, related)),
      logs(audit::list_logs(directories)),
      filter(in_project(flags.filter, locations), logs, audit::now()) {}

void Selection::read(const audit::Visit& visit) const {
  const auto select = [&](const audit::Record& record) {
    if (filter.matches(record)) visit(record);
  };
  audit::read_records(filter.narrow(logs), select, runtime::warn_on_stderr());
}

std::vector<audit::RunLog> Selection::logs_with_events() const {
  std::vector<audit::LogDirectory> beside;
  std::ranges::transform(directories, std::back_inserter(beside), runtime::events_beside);
  std::vector<audit::RunLog> both = audit::list_logs(beside);
  both.insert(both.end(), logs.begin(), logs.end());
  std::ranges::sort(both, {}, &audit::RunLog::run);
  return filter.narrow(std::move(both));
}

std::vector<audit::Event> Selection::events() const {
  std::vector<audit::Event> found;
  for (const audit::RunLog& log : logs_with_events()) {
    const auto opened = audit::OpenLog::open(log, audit::ignore_warning);
    if (opened) std::ranges::move(opened->events(), std::back_inserter(found));
  }
  std::erase_if(found, [&](const audit::Event& event) { return !filter.matches(event); });
  std::ranges::stable_sort(found, {}, &audit::Event::time);
  return found;
}

audit::Findings Selection::findings() const {
  const audit::Time yesterday = audit::now() - std::chrono::days(1);
  return audit::Findings(runtime::known_hosts(directories, yesterday), yesterday);
}

std::string Selection::title() const {
  return all ? "all projects" : config::display_path(locations.project, locations);
}

}  // namespace devbox::cli
