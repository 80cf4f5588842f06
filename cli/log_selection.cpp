#include "cli/log_selection.hpp"

#include "audit/read/query.hpp"

namespace devbox::cli {

void declare_filter_flags(Command& command, audit::FilterFlags& flags) {
  command.option("--run", "ID", flags.runs, "Only this run: its id, either end of that, or last");
  command.option("--since", "TIME", flags.since, "From this time: 15m, 2h, 7d, 14:30, a date");
  command.option("--until", "TIME", flags.until, "Up to this time");
  command.option("--host", "HOST", flags.hosts, "Only this host, or those under *.HOST");
  command.option("--method", "METHOD", flags.methods, "Only this HTTP method");
  command.option("--status", "CODE", flags.statuses, "Only this status, or a class such as 5xx");
  command.option("--process", "TEXT", flags.processes, "Only this pid, or commands that hold TEXT");
  command.option("--decision", "WHICH", flags.decision, "Only allow, or only deny");
  command.flag("--denied", flags.denied, "The same as --decision deny");
}

void read_selected(const config::Locations& locations, const audit::FilterFlags& flags,
                   const audit::Visit& visit) {
  const auto logs = audit::list_logs(runtime::log_directory(locations));
  const audit::Filter filter(flags, logs, audit::now());
  const auto select = [&](const audit::Record& record) {
    if (filter.matches(record)) visit(record);
  };
  audit::read_records(filter.narrow(logs), select, runtime::warn_on_stderr());
}

}  // namespace devbox::cli
