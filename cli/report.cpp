#include "audit/report/report.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "audit/read/query.hpp"
#include "audit/review/advice.hpp"
#include "audit/show/units.hpp"
#include "cli/log_selection.hpp"
#include "config/limits.hpp"
#include "runtime/log/run_policies.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

constexpr std::size_t most_records = config::limits::report_records;
constexpr std::size_t most_files = config::limits::report_file_records;

struct Options {
  SelectionFlags selection;
  std::string output;
};

/// What makes an allow line apply to the work tree of a record's `project` or, if that is gone, to
/// the selected one. Nothing if there is no such directory.
std::optional<std::string> start_of_fix(const Selection& selection, sys::Path project) {
  std::error_code absent;
  if (!is_directory(project, absent) && !selection.all) project = selection.locations.project;
  if (!is_directory(project, absent)) return std::nullopt;
  if (!selection.all && project == config::Locations::discover().project) return "";
  return fmt::format("cd {} && ", sys::shell_word(project.native()));
}

/// Returns the number of records.
std::size_t write_report(const Selection& selection, int fd) {
  const audit::Filter& filter = selection.filter;
  const auto wanted = [&](const audit::Record& record) { return filter.matches(record); };
  const audit::Warn warn = runtime::warn_on_stderr();
  auto logs = audit::tails_of(filter.narrow_to_files(selection.logs), most_files, wanted,
                              audit::ignore_warning);
  std::ranges::move(
      audit::tails_of(filter.narrow(selection.logs), most_records, wanted, audit::ignore_warning),
      std::back_inserter(logs));

  audit::Report report([&](std::string_view bytes) {
    if (!sys::write_all(fd, bytes)) sys::throw_errno("cannot write the report");
  });
  audit::Report::About about{.project = selection.title(), .events = selection.events()};
  runtime::RunPolicies policies(selection.locations, selection.directories);
  audit::Findings findings = selection.findings();
  std::map<std::string, std::optional<std::string>> starts;  // By project.
  std::size_t count = 0;
  std::size_t files = 0;
  const auto add = [&](const audit::Record& record) {
    if (!wanted(record)) return;
    ++(record.is_file() ? files : count);
    if (record.is_file()) return report.add(record, "");
    findings.add(record);
    const std::string fix = record.allowed ? "" : fix_for(record, policies.lenient(record.run));
    if (fix.empty()) return report.add(record, fix);
    const auto [start, is_new] = starts.try_emplace(record.project);
    if (is_new) start->second = start_of_fix(selection, record.project);
    report.add(record, start->second ? *start->second + fix : "");
  };
  audit::read_records(logs, add, warn);
  if (count >= most_records || files >= most_files) {
    about.note =
        fmt::format("only the latest {} records; --until shows earlier ones",
                    count >= most_records ? std::to_string(count) : fmt::format("{} file", files));
    say("the report holds " + about.note);
  }
  about.findings = findings.list();
  report.finish(about);
  return count + files;
}

int report(const Options& options) {
  const auto locations = config::Locations::discover();
  const Selection selection(options.selection);
  if (options.output == "-") {
    write_report(selection, STDOUT_FILENO);
    return 0;
  }
  // By default it stays out of the project, where a sandbox could read it or rewrite the page.
  if (options.output.empty()) config::make_project_state(locations);
  const sys::Path path =
      options.output.empty()
          ? locations.project_state / "report.html"
          : config::expand_path(options.output, locations.home, locations.directory);
  if (exists(path) && !is_regular_file(path)) {
    throw sys::Error(path.native() + " is not a regular file", "name a file, or - for stdout");
  }
  std::size_t count = 0;
  const auto write = [&](int fd) { count = write_report(selection, fd); };
  const bool in_project = sys::is_within(path, locations.project);
  sys::replace_file(path, write, 0600, in_project ? sys::Links::refuse : sys::Links::follow);
  say("wrote a report of " + audit::counted(count, "record"));
  fmt::print("{}\n", sys::printable(path.native()));
  return 0;
}

void declare(Command& command) {
  const auto options = std::make_shared<Options>();
  command.option("-o,--output", "FILE", options->output,
                 "Where to write it, or - for stdout. By default, beside the project's logs");
  options->selection.filter.files = true;
  declare_project_flags(command, options->selection);
  declare_filter_flags(command, options->selection);
  command.example("xdg-open \"$(devbox report)\"");
  command.example("devbox report --since 7d -o ~/week.html");
  command.action([options] { return report(*options); });
}

const Registration registration("report", "Write the logs as one self-contained web page", declare);

}  // namespace
}  // namespace devbox::cli
