#include "audit/show/formats.hpp"

#include <fmt/format.h>

#include "audit/json_text.hpp"
#include "audit/show/units.hpp"
#include "sys/text.hpp"

namespace devbox::audit {

void add_fields(JsonObject& line, const Record& record) {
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
  if (record.pid == 0 && record.command.empty()) {
    line.null("process");
  } else {
    JsonObject(line.key("process"))
        .number("pid", record.pid)
        .text("command", record.command)
        .close();
  }
  if (!record.detail.empty()) line.text("detail", record.detail);
  if (record.count != 1) line.number("count", record.count);
  if (!record.capture.empty()) line.key("capture") += record.capture;
}

namespace {

void append_json(std::string& out, const Record& record) {
  JsonObject line(out);
  add_fields(line, record);
  line.close_line();
}

void append_csv(std::string& out, const Record& record) {
  const auto text = [&](std::string_view value) { append_csv_text(out += ',', value); };
  const auto number = [&](std::uint64_t value, bool present = true) {
    out += ',';
    if (present) out += fmt::format_int(value).c_str();
  };
  append_time(out, record.time);
  text(record.run);
  text(decision_of(record));
  text(record.rule);
  text(record.reason);
  text(record.protocol);
  text(record.method);
  text(record.host);
  number(record.port, record.port != 0);
  text(record.path);
  text(record.address);
  number(record.status, record.status != 0);
  number(record.bytes_up);
  number(record.bytes_down);
  out += ',';
  if (const auto us = record.duration_us) out += fmt::format("{}.{:03}", *us / 1000, *us % 1000);
  number(record.pid, record.pid != 0);
  text(record.command);
  text(record.detail);
  number(record.count);
  out += "\r\n";
}

void append_row(std::string& out, const Record& record) {
  const bool moved =
      record.finished() && (record.allowed || record.bytes_up + record.bytes_down > 0);
  fmt::format_to(std::back_inserter(out), "{}  {:<8}  {:<6}  {:>6}  {:>8}  {:<16}  {}\n",
                 local_time_text(record.time), decision_of(record), status_text(record),
                 moved ? bytes_text(record.bytes_up) : "-",
                 moved ? bytes_text(record.bytes_down) : "-",
                 record.command.empty() ? "-" : sys::printable(record.command),
                 sys::printable(request_text(record)));
}

}  // namespace

std::string_view heading(Format format) {
  switch (format) {
    case Format::table:
      return "TIME                 DECISION  STATUS    SENT  RECEIVED  PROCESS           REQUEST\n";
    case Format::csv:
      return "time,run,decision,rule,reason,protocol,method,host,port,path,address,status,"
             "bytes_up,bytes_down,duration_ms,pid,command,detail,count\r\n";
    case Format::json: break;
  }
  return "";
}

void append_record(std::string& out, const Record& record, Format format) {
  switch (format) {
    case Format::table: return append_row(out, record);
    case Format::json: return append_json(out, record);
    case Format::csv: return append_csv(out, record);
  }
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

std::string request_text(const Record& record) {
  std::string text =
      (record.method.empty() ? "" : record.method + " ") + origin_of(record) + record.path;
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
