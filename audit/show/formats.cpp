#include "audit/show/formats.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "audit/json_text.hpp"
#include "audit/show/units.hpp"
#include "sys/text.hpp"

namespace devbox::audit {
namespace {

void add_process(JsonObject& line, const Record& record) {
  if (record.pid == 0 && record.command.empty()) return static_cast<void>(line.null("process"));
  JsonObject(line.key("process")).number("pid", record.pid).text("command", record.command).close();
}

void add_file_fields(JsonObject& line, const Record& record) {
  line.time("time", record.time).text("run", record.run).text("action", record.action);
  record.path.empty() ? line.null("path") : line.text("path", record.path);
  add_process(line, record);
  if (!record.from.empty()) line.text("from", record.from);
  if (record.count != 0) line.number("count", record.count);
  if (!record.project.empty()) line.text("project", record.project);
}

}  // namespace

void add_fields(JsonObject& line, const Record& record) {
  if (record.is_file()) return add_file_fields(line, record);
  const auto text = [&](std::string_view name, const std::string& value) {
    value.empty() ? line.null(name) : line.text(name, value);
  };
  const auto number = [&](std::string_view name, std::uint64_t value) {
    value == 0 ? line.null(name) : line.number(name, value);
  };
  line.time("time", record.time).text("run", record.run).text("decision", decision_of(record));
  text("rule", record.rule);
  text("reason", record.reason);
  text("protocol", record.protocol);
  text("method", record.method);
  text("host", record.host);
  number("port", record.port);
  text("path", record.path);
  text("address", record.address);
  number("status", record.status);
  line.number("bytes_up", record.bytes_up).number("bytes_down", record.bytes_down);
  record.finished() ? line.thousandths("duration_ms", *record.duration_us)
                    : line.null("duration_ms");
  add_process(line, record);
  line.number("head_bytes_up", record.head_bytes_up);
  if (!record.project.empty()) line.text("project", record.project);
  if (!record.operation.empty()) line.text("operation", record.operation);
  if (!record.detail.empty()) line.text("detail", record.detail);
  if (record.count != 1) line.number("count", record.count);
  if (!record.capture.empty()) line.key("capture") += record.capture;
}

void add_fields(JsonObject& line, const Event& event) {
  add_event_members(line.text("event", event.kind), event);
  if (!event.project.empty()) line.text("project", event.project);
  if (!event.chain.empty()) line.text("chain", event.chain);
}

namespace {

void append_json(std::string& out, const auto& record) {
  JsonObject line(out);
  add_fields(line, record);
  line.close_line();
}

void append_csv(std::string& out, const Record& record, bool with_files) {
  const bool is_request = !record.is_file();
  const auto text = [&](std::string_view value) { append_csv_text(out += ',', value); };
  const auto number = [&](std::uint64_t value, bool present = true) {
    out += ',';
    if (present) out += fmt::format_int(value).c_str();
  };
  append_time(out, record.time);
  text(record.run);
  text(is_request ? decision_of(record) : "");
  text(record.rule);
  text(record.reason);
  text(record.protocol);
  text(record.method);
  text(record.host);
  number(record.port, record.port != 0);
  text(record.path);
  text(record.address);
  number(record.status, record.status != 0);
  number(record.bytes_up, is_request);
  number(record.bytes_down, is_request);
  out += ',';
  if (const auto us = record.duration_us) out += fmt::format("{}.{:03}", *us / 1000, *us % 1000);
  number(record.pid, record.pid != 0);
  text(record.command);
  text(record.detail);
  number(record.count, record.count != 0);
  number(record.head_bytes_up, is_request);
  text(record.project);
  text(record.operation);
  if (with_files) {
    text(record.action);
    text(record.from);
  }
  out += "\r\n";
}

enum class Align { left, right };

void append_cell(std::string& out, std::string_view text, std::size_t width, Align align) {
  const std::size_t gap = width - std::min(width, text.size());
  if (align == Align::right) out.append(gap, ' ');
  out.append(text).append(align == Align::left ? gap + 2 : 2, ' ');
}

void append_row(std::string& out, const Record& record) {
  const bool moved =
      (record.finished() && record.allowed) || record.bytes_sent() + record.bytes_down > 0;
  append_cell(out, local_time_text(record.time), 0, Align::left);
  append_cell(out, record.is_file() ? "-" : decision_of(record), 8, Align::left);
  append_cell(out, status_text(record), 6, Align::left);
  append_cell(out, moved ? bytes_text(record.bytes_sent()) : "-", 6, Align::right);
  append_cell(out, moved ? bytes_text(record.bytes_down) : "-", 8, Align::right);
  append_cell(out, record.command.empty() ? "-" : sys::printable(record.command), 16, Align::left);
  out += sys::printable(record.is_file() ? file_text(record) : request_text(record));
  if (!record.project.empty()) out += "  in " + sys::printable(record.project);
  out += '\n';
}

}  // namespace

std::string_view heading(Format format) {
  switch (format) {
    case Format::table:
      return "TIME                 DECISION  STATUS    SENT  RECEIVED  PROCESS           REQUEST\n";
    case Format::csv:
      return "time,run,decision,rule,reason,protocol,method,host,port,path,address,status,"
             "bytes_up,bytes_down,duration_ms,pid,command,detail,count,head_bytes_up,project,"
             "operation\r\n";
    case Format::csv_with_files: {
      static const std::string longer =
          fmt::format("{},action,from\r\n", sys::trim(heading(Format::csv)));
      return longer;
    }
    case Format::json: break;
  }
  return "";
}

void append_record(std::string& out, const Record& record, Format format) {
  switch (format) {
    case Format::table: return append_row(out, record);
    case Format::json: return append_json(out, record);
    case Format::csv: return append_csv(out, record, false);
    case Format::csv_with_files: return append_csv(out, record, true);
  }
}

void append_event(std::string& out, const Event& event, Format format) {
  if (format == Format::json) return append_json(out, event);
  const std::string where = event.project.empty() ? "" : "  in " + event.project;
  out += sys::printable(fmt::format("{}  {}  {:<7}  {}{}", local_time_text(event.time), event.run,
                                    event.kind, event_text(event), where));
  out += '\n';
}

std::string event_text(const Event& event) {
  if (event.exit) {
    return fmt::format("exit {}{}{}", *event.exit, event.detail.empty() ? "" : ": ", event.detail);
  }
  if (event.kind != events::start) return event.detail;
  const RunInfo& info = event.info;
  std::vector<std::string> facts;
  if (!info.profile.empty()) facts.push_back("profile " + info.profile);
  if (!info.mode.empty()) facts.push_back("mode " + info.mode);
  if (!info.backend.empty()) facts.push_back("back end " + info.backend);
  facts.insert(facts.end(), info.grants.begin(), info.grants.end());
  return fmt::format("{}{}{}", info.command, facts.empty() ? "" : ": ", fmt::join(facts, ", "));
}

void append_csv_text(std::string& out, std::string_view text) {
  if (text.empty()) return;
  out += '"';
  // Where the list separator is ';', a spreadsheet starts a cell there, quoted or not.
  bool starts_cell = true;
  for (const char c : sys::printable(text)) {
    if (starts_cell && (c == '=' || c == '+' || c == '-' || c == '@')) out += '\'';
    starts_cell = c == ';' || (starts_cell && (c == ' ' || c == '"'));
    out.append(c == '"' ? 2 : 1, c);
  }
  out += '"';
}

std::string status_text(const Record& record) {
  if (!record.finished()) return record.run_is_live ? "open" : "cut";
  return record.status == 0 ? "-" : std::to_string(record.status);
}

std::string file_text(const Record& record) {
  const std::string action = record.action == "read_stand_in" ? "read stand-in" : record.action;
  const std::string files = counted(record.count, "file");
  if (record.path.empty()) return fmt::format("{} {}, past the limit of the log", action, files);
  if (record.count != 0) return fmt::format("{} {} in {}/", action, files, record.path);
  return fmt::format("{} {}{}{}", action, record.from, record.from.empty() ? "" : " -> ",
                     record.path);
}

std::string request_text(const Record& record) {
  std::string text =
      (record.method.empty() ? "" : record.method + " ") + origin_of(record) + record.path;
  if (!record.operation.empty()) text += " " + record.operation;
  if (record.count != 1) text += fmt::format("  x{}", record.count);
  const bool plain =
      record.allowed && (record.reason == "allow_rule" || record.reason == "mode_all");
  if (plain && record.detail.empty()) return text;
  text += "  (" + record.reason;
  if (!record.allowed && !record.rule.empty()) text += " " + record.rule;
  // For these, the detail only says the same in a sentence.
  const bool obvious = record.reason == "no_rule" || record.reason == "mode" ||
                       record.reason == "deny_rule" || record.reason == "telemetry";
  if (!record.detail.empty() && !obvious) text += ": " + record.detail;
  return text + ")";
}

}  // namespace devbox::audit
