#pragma once

#include <span>
#include <string>

#include "audit/event.hpp"
#include "audit/record.hpp"

/// Records as collectors take them. Captured headers and bodies are never among them.
/// `chain` is the head of the log's hash chain at the record's last line, if that is known.
namespace devbox::audit {

/// Who ships the records.
struct Sender {
  std::string machine;
  std::string user;
  std::string project;
};

/// RFC 5424, with the record as JSON for its text. The local socket gets the traditional header,
/// which is the only one that journald reads.
std::string syslog_message(Record record, std::string_view chain, const Sender& sender, bool local);
std::string syslog_message(Event event, const Sender& sender, bool local);

/// One `LogRecord` in OTLP's JSON encoding.
std::string otlp_record(const Record& record, std::string_view chain);
std::string otlp_record(const Event& event);
/// An `ExportLogsServiceRequest` that holds such records.
std::string otlp_request(std::span<const std::string> records, const Sender& sender);

}  // namespace devbox::audit
