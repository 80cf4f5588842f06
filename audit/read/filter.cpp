#include "audit/read/filter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>

#include "audit/file_access.hpp"
#include "audit/json_text.hpp"
#include "config/policy/host.hpp"
#include "sys/duration.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::audit {
namespace {

namespace chrono = std::chrono;

[[noreturn]] void reject(std::string_view flag, std::string_view value, const char* remedy) {
  throw sys::Error(fmt::format("{}: cannot read \"{}\"", flag, value), remedy);
}

std::vector<std::string> alternatives(const std::vector<std::string>& values) {
  std::vector<std::string> all;
  for (const std::string& value : values) {
    for (const auto part : sys::split(value, ',')) all.push_back(sys::lowercase(sys::trim(part)));
  }
  return all;
}

bool any_or_none(const auto& choices, const auto& matches) {
  return choices.empty() || std::ranges::any_of(choices, matches);
}

std::optional<Time> parse_age(std::string_view text, Time present) {
  if (text == "now") return present;
  if (text.ends_with(" ago")) text.remove_suffix(4);
  if (text.starts_with('-')) text.remove_prefix(1);
  const auto age = sys::parse_duration(text);
  // No log is older than the epoch.
  return age ? std::optional(std::max(Time(), present - *age)) : std::nullopt;
}

/// Units are those that devbox prints: "10k" and "10 kB" are 10,000 bytes, and "10KiB" 10,240.
std::uint64_t size_flag(const char* flag, const std::string& typed) {
  if (typed.empty()) return 0;
  const std::string text = sys::lowercase(sys::trim(typed));
  double amount = 0;
  const char* end = text.data() + text.size();
  const auto read = std::from_chars(text.data(), end, amount, std::chars_format::fixed);
  std::string_view unit = sys::trim({read.ptr, end});
  const std::size_t power = unit.empty() ? 0 : std::string_view("kmgt").find(unit[0]) + 1;
  if (power > 0) unit.remove_prefix(1);
  const bool binary = power > 0 && unit == "ib";
  amount *= std::pow(binary ? 1024 : 1000, power);
  if (read.ec != std::errc() || !(amount >= 0 && amount < 1e18) ||
      !(unit.empty() || unit == "b" || binary)) {
    reject(flag, typed, "give a size, such as 500, 20k or 1.5MB");
  }
  return static_cast<std::uint64_t>(amount);
}

/// Consumes the start of `text` if it has this strptime(3) format.
bool consume(const char*& text, const char* format, std::tm& fields) {
  std::tm read = fields;
  const char* rest = ::strptime(text, format, &read);
  if (rest == nullptr) return false;
  fields = read;
  text = rest;
  return true;
}

chrono::milliseconds consume_fraction(const char*& text) {
  int milliseconds = 0;
  if (*text != '.') return {};
  ++text;
  for (int scale = 100; *text >= '0' && *text <= '9'; scale /= 10, ++text) {
    milliseconds += (*text - '0') * scale;
  }
  return chrono::milliseconds(milliseconds);
}

Time moment_flag(const char* flag, const std::string& text, Time present, DayEnd end) {
  const auto moment = parse_moment(text, present, end);
  if (!moment) reject(flag, text, "give an age (15m, 2h, 7d), 14:30, today or 2027-01-31T14:30");
  return *moment;
}

std::string host_pattern(const std::string& typed) {
  std::string_view text = typed;
  if (const auto scheme = text.find("://"); scheme != text.npos) text.remove_prefix(scheme + 3);
  text = text.substr(0, text.find_first_of("/?#"));
  const bool below = text.starts_with("*.");
  if (below) text.remove_prefix(2);
  auto host = config::Host::parse(text);
  if (const auto authority = config::Authority::parse(text)) host = authority->host;
  if (!host) reject("--host", typed, "give a name, *.NAME or an address");
  return (below ? "." : "") + host->text();
}

std::vector<std::string> runs_named(const std::string& name, const std::vector<RunLog>& logs) {
  std::vector<std::string> runs;
  if ((name == "last" || name == "latest") && !logs.empty()) return {last_started(logs).run};
  for (const RunLog& log : logs) {
    if (log.run.starts_with(name) || log.run.ends_with(name)) runs.push_back(log.run);
  }
  if (runs.empty() || name.empty()) {
    throw sys::Error(fmt::format("this project has no log of a run \"{}\"", name),
                     "list the runs: devbox logs --events. For other projects, add --all");
  }
  return runs;
}

}  // namespace

std::optional<Time> parse_moment(std::string_view text, Time present, DayEnd end) {
  std::string spelling = sys::lowercase(sys::trim(text));
  if (const auto age = parse_age(spelling, present)) return age;
  const std::time_t seconds = chrono::system_clock::to_time_t(present);
  std::tm fields{};
  ::localtime_r(&seconds, &fields);
  fields.tm_hour = fields.tm_min = fields.tm_sec = 0;
  fields.tm_isdst = -1;

  if (spelling.ends_with('z')) spelling.back() = 'Z';
  const char* rest = spelling.c_str();
  const bool is_yesterday = consume(rest, "yesterday", fields);
  const bool has_date = is_yesterday || consume(rest, "today", fields) ||
                        consume(rest, "%Y-%m-%d", fields) || consume(rest, "%Y/%m/%d", fields);
  const bool has_time = consume(rest, "t%H:%M", fields) || consume(rest, " %H:%M", fields);
  if (has_time) consume(rest, ":%S", fields);
  const auto fraction = consume_fraction(rest);
  const bool has_offset = has_time && consume(rest, " %z", fields);
  const auto date = chrono::year(fields.tm_year + 1900) / (fields.tm_mon + 1) / fields.tm_mday;
  if (*rest != '\0' || !(has_date || has_time) || !date.ok()) return std::nullopt;
  if (is_yesterday) --fields.tm_mday;
  if (!has_time && end == DayEnd::last) {
    ++fields.tm_mday;
    return Time(chrono::seconds(std::mktime(&fields))) - chrono::milliseconds(1);
  }
  const long offset = fields.tm_gmtoff;
  return Time(chrono::seconds(has_offset ? ::timegm(&fields) - offset : std::mktime(&fields))) +
         fraction;
}

Filter::StatusRange Filter::parse_status(const std::string& text) {
  const bool is_class = text.size() == 3 && text.ends_with("xx");
  const auto low = sys::parse_number(is_class ? text.substr(0, 1) + "00" : text);
  if (!low || *low < 100 || *low > 999) reject("--status", text, "give 404, or a class like 5xx");
  return {*low, is_class ? *low + 99 : *low};
}

Filter::Filter(const FilterFlags& flags, const std::vector<RunLog>& logs, Time present)
    : methods_(alternatives(flags.methods)),
      processes_(flags.processes),
      reasons_(alternatives(flags.reasons)),
      min_sent_(size_flag("--min-sent", flags.min_sent)),
      min_received_(size_flag("--min-received", flags.min_received)),
      actions_(alternatives(flags.actions)),
      paths_(flags.paths) {
  // The report shows a code with spaces.
  for (std::string& reason : reasons_)
    std::ranges::replace_if(reason, [](char c) { return c == ' ' || c == '-'; }, '_');
  for (const auto& name : alternatives(flags.runs)) {
    std::ranges::move(runs_named(name, logs), std::back_inserter(runs_));
  }
  if (!flags.since.empty()) since_ = moment_flag("--since", flags.since, present, DayEnd::first);
  if (!flags.until.empty()) until_ = moment_flag("--until", flags.until, present, DayEnd::last);
  for (const auto& host : alternatives(flags.hosts)) hosts_.push_back(host_pattern(host));
  for (const auto& status : alternatives(flags.statuses)) statuses_.push_back(parse_status(status));

  const std::string decision = sys::lowercase(sys::trim(flags.decision));
  if (decision == "allow" || decision == "allowed") allowed_ = true;
  if (decision == "deny" || decision == "denied") allowed_ = false;
  if (!decision.empty() && !allowed_) reject("--decision", decision, "give allow or deny");
  if (flags.denied && allowed_.value_or(false)) {
    throw sys::Error("--denied and --decision allow leave nothing to show", "drop one of them");
  }
  if (flags.denied) allowed_ = false;

  for (std::string& action : actions_) {
    std::ranges::replace_if(action, [](char c) { return c == ' ' || c == '-'; }, '_');
    if (std::ranges::count(file_actions, action) == 0)
      reject("--action", action, "give write, remove, rename, hold or read_stand_in");
  }
  const bool for_files = !actions_.empty() || !paths_.empty();
  const bool for_requests = allowed_ || !hosts_.empty() || !methods_.empty() ||
                            !statuses_.empty() || !reasons_.empty() ||
                            min_sent_ + min_received_ > 0;
  if (for_files && for_requests) {
    throw sys::Error("--action and --path select files, and your other flags select requests",
                     "drop one kind");
  }
  admits_files_ = for_files || (flags.files && !for_requests);
}

std::string Filter::needle() const {
  if (allowed_ == false) return "deny";
  if (reasons_.size() == 1) return reasons_[0];
  // An address stands in the outcome, which makes a reader go back for the attempt. So does
  // a status, which pays where it is a rare one.
  if (hosts_.size() == 1 && !config::Address::parse(hosts_[0])) return hosts_[0];
  if (statuses_.size() == 1 && statuses_[0].low >= 300) {
    return fmt::format(R"("status":{})", statuses_[0].low / 100);
  }
  if (processes_.size() != 1 || sys::parse_number(processes_[0])) return {};
  std::string stored;
  append_escaped(stored, processes_[0]);
  return stored == processes_[0] ? stored : "";
}

std::vector<RunLog> Filter::narrow(std::vector<RunLog> logs) const {
  std::erase_if(logs, [&](const RunLog& log) {
    return log.modified < since_ ||
           !any_or_none(runs_, [&](const auto& run) { return run == log.run; });
  });
  const std::string text = needle();
  for (RunLog& log : logs) log.needle = text;
  return logs;
}

std::vector<RunLog> Filter::narrow_to_files(std::vector<RunLog> logs) const {
  logs = narrow(admits_files_ ? std::move(logs) : std::vector<RunLog>());
  for (RunLog& log : logs) {
    log.needle.clear();
    log.files = true;
  }
  return logs;
}

bool Filter::matches_file(const Record& record) const {
  const auto is_within = [](const std::string& inner, const std::string& outer) {
    if (inner.empty() || outer.empty()) return false;
    if (outer == ".") return inner[0] != '/';
    return inner == outer || inner.starts_with(outer == "/" ? outer : outer + '/');
  };
  const auto is_path = [&](const std::string& path) {
    return is_within(record.path, path) || is_within(record.from, path) ||
           (record.count > 0 && is_within(path, record.path));
  };
  return admits_files_ && any_or_none(paths_, is_path) &&
         any_or_none(actions_, [&](const std::string& action) { return action == record.action; });
}

bool Filter::matches(const Record& record) const {
  if (record.is_file() ? !matches_file(record) : !actions_.empty() || !paths_.empty()) return false;
  const auto is_run = [&](const std::string& run) { return run == record.run; };
  const auto is_host = [&](const std::string& host) {
    return host[0] == '.' ? record.host.ends_with(host)
                          : record.host == host || record.address == host;
  };
  const auto is_method = [&](const std::string& method) {
    return sys::equals_ignoring_case(method, record.method);
  };
  const auto is_status = [&](StatusRange range) {
    return record.status >= range.low && record.status <= range.high;
  };
  const auto is_process = [&](const std::string& text) {
    return record.command.find(text) != std::string::npos || sys::parse_number(text) == record.pid;
  };
  return allowed_.value_or(record.allowed) == record.allowed && record.time >= since_ &&
         record.time <= until_ && any_or_none(runs_, is_run) && any_or_none(hosts_, is_host) &&
         any_or_none(methods_, is_method) && any_or_none(statuses_, is_status) &&
         any_or_none(processes_, is_process) && record.bytes_sent() >= min_sent_ &&
         record.bytes_down >= min_received_ &&
         any_or_none(reasons_, [&](const std::string& reason) { return reason == record.reason; });
}

bool Filter::matches(const Event& event) const {
  return event.time >= since_ && event.time <= until_ &&
         any_or_none(runs_, [&](const std::string& run) { return run == event.run; });
}

}  // namespace devbox::audit
