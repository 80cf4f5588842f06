#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "audit/read/follower.hpp"
#include "audit/read/query.hpp"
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
  audit::FilterFlags filter;
  std::string last;
  std::string by;
  bool summary = false;
  bool json = false;
  bool csv = false;
  bool follow = false;
  bool send = false;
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

Format format_of(const Options& options) {
  if (options.json && options.csv) throw sys::Error("--json and --csv clash", "drop one of them");
  if (options.json) return Format::json;
  return options.csv ? Format::csv : Format::table;
}

std::vector<audit::RunLog> logs_to_read(const Options& options, const audit::Filter& filter,
                                        std::vector<audit::RunLog> logs, const audit::Warn& warn) {
  logs = filter.narrow(std::move(logs));
  // A request that is open now may come to match when it ends.
  if (options.follow) {
    for (audit::RunLog& log : logs) log.needle.clear();
  }
  if (options.last.empty()) return logs;
  const auto count = sys::parse_number(sys::trim(options.last));
  if (!count) throw sys::Error("-n: cannot read \"" + options.last + "\"", "give a whole number");
  const auto wanted = [&](const Record& record) { return filter.matches(record); };
  return audit::tails_of(std::move(logs), *count, wanted, warn);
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

int send_logs(const Options& options) {
  if (options.follow || options.summary || options.json || options.csv ||
      !(options.by + options.last).empty()) {
    throw sys::Error("--send goes only with the flags that filter", "drop the others");
  }
  const auto locations = config::Locations::discover();
  auto shippers = runtime::shippers_for(config::load_settings(locations, {}), locations);
  if (shippers.empty()) {
    throw sys::Error("no collector is set", R"(set "log.syslog" or "log.otlp" in your config)");
  }
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  audit::Patience patience(-1);
  std::uint64_t count = 0;
  read_selected(locations, options.filter, [&](const Record& record) {
    ++count;
    for (audit::Shipper& shipper : shippers) {
      shipper.add(record);
      if (shipper.is_full()) shipper.deliver(patience);
    }
  });
  for (audit::Shipper& shipper : shippers) shipper.deliver(patience);
  say("sent " + audit::counted(count, "record"));
  return 0;
}

int show_logs(const Options& options) {
  const Format format = format_of(options);
  std::optional<audit::Summary> summary;
  if (options.summary || !options.by.empty())
    summary.emplace(options.by.empty() ? "host" : options.by);
  if (summary && options.follow) {
    throw sys::Error("a summary cannot be followed", "for a live view: devbox watch");
  }
  const auto locations = config::Locations::discover();
  const auto logs = audit::list_logs(runtime::log_directory(locations));
  const audit::Filter filter(options.filter, logs, audit::now());
  const audit::Warn warn = runtime::warn_on_stderr();
  std::optional<audit::Follower> follower;
  if (options.follow) follower.emplace(runtime::log_directory(locations), logs, warn);

  Output output(format);
  bool matched = false;
  const auto show = [&](const Record& record) {
    if (!filter.matches(record)) return;
    matched = true;
    summary ? summary->add(record) : output.add(record);
  };
  const auto show_or_await = [&](const Record& record) {
    if (record.finished() || !follower || !follower->adopt(record)) show(record);
  };
  audit::read_records(logs_to_read(options, filter, logs, warn), show_or_await, warn);
  output.flush(summary ? summary->text(format) : "");
  if (follower) {
    follow(*follower, show, output, format == Format::table);
    return 0;
  }
  if (!matched && !summary && format == Format::csv) output.flush(audit::heading(format));
  if (!matched && format == Format::table) {
    say(logs.empty()
            ? "no run has been logged in " + config::display_path(locations.project, locations)
            : "no records match");
  }
  return 0;
}

void declare(Command& command) {
  const auto options = std::make_shared<Options>();
  command.option("-n,--last,--tail", "COUNT", options->last,
                 "Only the last COUNT records that match");
  command.flag("-f,--follow", options->follow, "Go on printing records as they come");
  declare_filter_flags(command, options->filter);
  command.flag("--summary", options->summary, "Print totals for each host");
  command.option(
      "--by", "FIELD", options->by,
      "Print totals by process, run, rule, reason, protocol, method, status or decision");
  command.flag("--json", options->json, "Print JSON Lines");
  command.flag("--csv", options->csv, "Print CSV");
  command.flag("--send", options->send, "Send them to the collectors in your config instead");
  command.example("devbox logs --denied --since 1h");
  command.example("devbox logs --run last --summary");
  command.action([options] { return options->send ? send_logs(*options) : show_logs(*options); });
}

const Registration registration("logs", "Show what this project's runs tried to reach", declare);

}  // namespace
}  // namespace devbox::cli
