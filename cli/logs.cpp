#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <span>

#include "audit/chain.hpp"
#include "audit/read/follower.hpp"
#include "audit/read/query.hpp"
#include "audit/read/verify.hpp"
#include "audit/show/summary.hpp"
#include "audit/show/units.hpp"
#include "cli/log_selection.hpp"
#include "runtime/log/maintenance.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

using audit::Format;
using audit::Record;

struct Options {
  SelectionFlags selection;
  std::string last;
  std::string by;
  bool summary = false;
  bool json = false;
  bool csv = false;
  bool follow = false;
  bool send = false;
  bool events = false;
  bool verify = false;
  std::string head;
};

/// Records on stdout, in large writes.
class Output {
 public:
  explicit Output(Format format) : format_(format) {}

  void add(const Record& record) {
    buffer_ += std::exchange(heading_, {});
    audit::append_record(buffer_, record, format_);
    if (buffer_.size() >= 64 << 10) flush();
  }

  void flush(std::string_view more = {}) {
    buffer_ += more;
    if (!sys::write_all(STDOUT_FILENO, buffer_)) sys::throw_errno("cannot write the output");
    buffer_.clear();
  }

 private:
  Format format_;
  std::string buffer_;
  std::string_view heading_ = audit::heading(format_);
};

bool wants_files(const Options& options) {
  const audit::FilterFlags& filter = options.selection.filter;
  return filter.files || !filter.actions.empty() || !filter.paths.empty();
}

Format format_of(const Options& options) {
  if (options.json && options.csv) throw sys::Error("--json and --csv clash", "drop one of them");
  if (options.json) return Format::json;
  if (!options.csv) return Format::table;
  return wants_files(options) ? Format::csv_with_files : Format::csv;
}

std::uint64_t last_count(const Options& options) {
  const auto count = sys::parse_number(sys::trim(options.last));
  if (!count) throw sys::Error("-n: cannot read \"" + options.last + "\"", "give a whole number");
  return *count;
}

std::vector<audit::RunLog> logs_to_read(const Options& options, const audit::Filter& filter,
                                        std::vector<audit::RunLog> logs, const audit::Warn& warn) {
  // File records reach a log in batches, so they are read apart and merged by their times.
  std::vector<audit::RunLog> files = filter.narrow_to_files(logs);
  logs = filter.narrow(std::move(logs));
  logs.insert(logs.begin(), files.begin(), files.end());
  // A request that is open now may come to match when it ends.
  if (options.follow) {
    for (audit::RunLog& log : logs) log.needle.clear();
  }
  if (options.last.empty()) return logs;
  const auto wanted = [&](const Record& record) { return filter.matches(record); };
  return audit::tails_of(std::move(logs), last_count(options), wanted, warn);
}

/// Waits one interval. False once nobody reads the output, as after `| grep -m1`.
bool await_next_look() {
  pollfd output{STDOUT_FILENO, 0};
  return ::poll(&output, 1, static_cast<int>(audit::Follower::interval.count())) <= 0;
}

/// A record is shown when it ends. The table also shows one that stays open, such as a tunnel.
void follow(audit::Follower& follower, const audit::Visit& show, Output& output, bool show_open) {
  constexpr std::chrono::seconds patience{2};
  std::set<std::pair<std::string, std::uint64_t>> shown;
  do {
    follower.poll([&](const Record& record) {
      if (!shown.empty()) shown.erase({record.run, record.id});
      show(record);
    });
    const audit::Time long_ago = audit::now() - patience;
    follower.visit_open([&](const Record& record) {
      if (show_open && record.time < long_ago && shown.emplace(record.run, record.id).second) {
        show(record);
      }
    });
    output.flush();
  } while (await_next_look());
}

/// For the flags that do something other than listing records.
void refuse_listing_flags(const Options& options, std::string_view flag, bool has_others) {
  if (wants_files(options))
    throw sys::Error(fmt::format("{} does not take the flags for files", flag), "drop them");
  if (has_others || options.follow || options.summary || options.csv || !options.by.empty() ||
      options.send + options.events + options.verify > 1) {
    throw sys::Error(fmt::format("{} goes only with the flags that filter", flag),
                     "drop the others");
  }
}

void say_nothing_matches(const Selection& selection) {
  if (!selection.logs.empty()) return say("no records match");
  say("no run has been logged in " + selection.title() +
      (selection.all ? "" : "; for other projects: devbox logs --all --by project"));
}

int send_logs(const Options& options) {
  refuse_listing_flags(options, "--send", options.json || !options.last.empty());
  const Selection selection(options.selection);
  const auto here = config::Locations::discover();
  auto shippers = runtime::shippers_for(config::load_settings(here, {}), here);
  if (shippers.empty()) {
    throw sys::Error("no collector is set", R"(set "log.syslog" or "log.otlp" in your config)");
  }
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  audit::StopDeadline never(-1);
  std::uint64_t count = 0;
  std::optional<std::string> project;
  const auto send = [&](const auto& record) {
    ++count;
    const bool changes = std::exchange(project, record.project) != record.project;
    for (audit::Shipper& shipper : shippers) {
      if (changes || shipper.is_full()) shipper.deliver(never);
      shipper.set_project(record.project.empty() ? selection.locations.project.native()
                                                 : record.project);
      shipper.add(record);
    }
  };
  selection.read(send);
  std::ranges::for_each(selection.events(), send);
  for (audit::Shipper& shipper : shippers) shipper.deliver(never);
  say("sent " + audit::counted(count, "record"));
  return 0;
}

int show_events(const Options& options) {
  refuse_listing_flags(options, "--events", false);
  const Selection selection(options.selection);
  const std::vector<audit::Event> events = selection.events();
  const std::size_t count = options.last.empty() ? events.size() : last_count(options);
  std::string text;
  for (const audit::Event& event : std::span(events).last(std::min(count, events.size()))) {
    audit::append_event(text, event, format_of(options));
  }
  Output(Format::json).flush(text);
  if (events.empty() && !options.json) say_nothing_matches(selection);
  return 0;
}

std::string verdict_text(const audit::Verification& found, const audit::OpenLog& log) {
  using State = audit::Verification::State;
  if (found.state == State::broken)
    return fmt::format("BROKEN  {}: {}", log.log.path, found.problem);
  if (found.state == State::unchained) return "unknown  version 1 has no hash chain";
  if (found.state == State::intact) return "intact  " + found.head;
  return fmt::format("intact  {} so far: the run {}", found.head,
                     log.live ? "is live" : "was cut off");
}

int verify_logs(const Options& options) {
  using State = audit::Verification::State;
  refuse_listing_flags(options, "--verify", options.json || !options.last.empty());
  const Selection selection(options.selection);
  const std::vector<audit::RunLog> logs = selection.logs_with_events();
  if (!options.head.empty() &&
      (logs.size() != 1 || !audit::Chain::after(fmt::format(R"(,"chain":"{}"}})", options.head)))) {
    throw sys::Error("--head takes one run's LINE:HASH",
                     "give the log_head and the --run of a result");
  }
  if (logs.empty()) say_nothing_matches(selection);
  bool sound = true;
  for (const audit::RunLog& log : logs) {
    const auto opened = audit::OpenLog::open(log, runtime::warn_on_stderr());
    const auto found =
        opened ? audit::verify(*opened, options.head) : audit::Verification{State::broken};
    sound = sound && found.state != State::broken;
    if (opened) fmt::print("{}\n", sys::printable(log.run + "  " + verdict_text(found, *opened)));
  }
  return sound ? 0 : 1;
}

/// They lead a summary for people.
std::string findings_text(const audit::Findings& findings) {
  constexpr std::size_t most = 20;
  const std::vector<audit::Finding> all = findings.list();
  std::string text;
  for (const audit::Finding& finding : std::span(all).first(std::min(most, all.size()))) {
    text += "! " + sys::printable(finding.text) + "\n";
  }
  if (all.size() > most) text += fmt::format("! and {} more: devbox report\n", all.size() - most);
  return text.empty() ? text : text + "\n";
}

/// Nobody scrolls through the whole history, which takes time for each past run.
constexpr std::uint64_t rows_on_a_terminal = 1000;

bool is_unbounded_table_on_terminal(const Options& options) {
  const audit::FilterFlags& filter = options.selection.filter;
  return format_of(options) == Format::table && !options.summary && filter.runs.empty() &&
         (options.by + options.last + filter.since).empty() && ::isatty(STDOUT_FILENO) == 1;
}

int show_logs(Options options) {
  const Format format = format_of(options);
  const bool is_shortened = is_unbounded_table_on_terminal(options);
  if (is_shortened) options.last = std::to_string(rows_on_a_terminal);
  std::optional<audit::Summary> summary;
  if (options.summary || !options.by.empty())
    summary.emplace(options.by.empty() ? "host" : options.by);
  if (summary && options.follow) {
    throw sys::Error("a summary cannot be followed", "for a live view: devbox watch");
  }
  if (summary && wants_files(options))
    throw sys::Error("a summary is of requests", "for what runs changed: devbox changes");
  const Selection selection(options.selection);
  const auto& logs = selection.logs;
  const audit::Filter& filter = selection.filter;
  std::optional<audit::Findings> findings;
  if (summary && format == Format::table) findings = selection.findings();
  const audit::Warn warn = runtime::warn_on_stderr();
  std::optional<audit::Follower> follower;
  if (options.follow)
    follower.emplace(selection.directories, logs, warn).with_files = filter.admits_files();

  Output output(format);
  std::uint64_t matched = 0;
  const auto show = [&](const Record& record) {
    if (!filter.matches(record)) return;
    ++matched;
    if (findings) findings->add(record);
    summary ? summary->add(record) : output.add(record);
  };
  const auto show_or_await = [&](const Record& record) {
    if (record.finished() || !follower || !follower->adopt(record)) show(record);
  };
  audit::read_records(logs_to_read(options, filter, logs, warn), show_or_await, warn);
  if (findings) output.flush(findings_text(*findings));
  output.flush(summary ? summary->text(format) : "");
  if (is_shortened && matched >= rows_on_a_terminal) {
    say(fmt::format("only the last {} records; for more, give -n or --since, or a pipe",
                    rows_on_a_terminal));
  }
  if (follower) {
    follow(*follower, show, output, format == Format::table);
    return 0;
  }
  if (matched == 0 && !summary && options.csv) output.flush(audit::heading(format));
  if (matched == 0 && format == Format::table) {
    say_nothing_matches(selection);
    if (!logs.empty() && !options.selection.filter.reasons.empty())
      say("for the reasons that do occur: devbox logs --by reason");
  }
  return 0;
}

void declare(Command& command) {
  const auto options = std::make_shared<Options>();
  command.option("-n,--last,--tail", "COUNT", options->last,
                 "Only the last COUNT records that match");
  command.flag("-f,--follow", options->follow, "Go on printing records as they come");
  declare_project_flags(command, options->selection);
  declare_filter_flags(command, options->selection);
  audit::FilterFlags& filter = options->selection.filter;
  command.flag("--files", filter.files,
               "Also print writes, removals, held changes and reads of stand-ins");
  command.option("--action", "WHICH", filter.actions,
                 "Only files, by write, remove, rename, hold or read_stand_in");
  command.option("--path", "PATH", filter.paths, "Only files at or below PATH");
  command.flag("--summary", options->summary, "Print totals for each host");
  command.option(
      "--by", "FIELD", options->by,
      "Print totals by process, run, project, rule, reason, protocol, method, status or decision");
  command.flag("--json", options->json, "Print JSON Lines");
  command.flag("--csv", options->csv, "Print CSV");
  command.flag("--send", options->send, "Send them to the collectors in your config instead");
  command.flag("--events", options->events,
               "Print the starts and ends of runs, policy changes and outside commands");
  command.flag("--verify", options->verify,
               "Check the logs' hash chains. Exits 1 if one is broken");
  command.option("--head", "HEAD", options->head,
                 "With --verify: a head that the run's chain must have");
  command.example("devbox logs --denied --since 1h");
  command.example("devbox logs --run last --summary");
  command.example("devbox logs --run last --files");
  command.action([options] {
    if (options->verify) return verify_logs(*options);
    if (!options->head.empty()) throw sys::Error("--head goes with --verify", "add that flag");
    if (options->events) return show_events(*options);
    return options->send ? send_logs(*options) : show_logs(*options);
  });
}

const Registration registration("logs", "Show what this project's runs reached and wrote", declare);

}  // namespace
}  // namespace devbox::cli
