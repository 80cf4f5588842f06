#pragma once

#include <span>
#include <string>

#include "audit/record.hpp"

/// Records as collectors take them. Captured headers and bodies are never among them.
namespace devbox::audit {

/// Who ships the records.
struct Sender {
  std::string machine;
  std::string user;
  std::string project;
};

/// RFC 5424, with the record as JSON for its text. The local socket gets the traditional header,
/// which is the only one that journald reads.
std::string syslog_message(Record record, const Sender& sender, bool local);

/// One `LogRecord` in OTLP's JSON encoding.
std::string otlp_record(const Record& record);
/// An `ExportLogsServiceRequest` that holds such records.
std::string otlp_request(std::span<const std::string> records, const Sender& sender);

}  // namespace devbox::audit
