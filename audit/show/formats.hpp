#pragma once

#include <string>
#include <string_view>

#include "audit/event.hpp"
#include "audit/json_text.hpp"
#include "audit/record.hpp"

namespace devbox::audit {

enum class Format { table, json, csv, csv_with_files };

/// Adds the keys of the JSON format.
void add_fields(JsonObject& line, const Record& record);
void add_fields(JsonObject& line, const Event& event);

/// The line above the records. Empty for JSON.
std::string_view heading(Format format);

/// Appends one line, in which nothing that the sandbox chose can act on a terminal or spreadsheet.
void append_record(std::string& out, const Record& record, Format format);

/// The same for an event, in the table or in JSON.
void append_event(std::string& out, const Event& event, Format format);

/// What happened, in a few words. Not inert.
std::string event_text(const Event& event);

/// Appends a quoted CSV field (RFC 4180), which a spreadsheet takes for text and not a formula.
void append_csv_text(std::string& out, std::string_view text);

/// The status code, else "open" or "cut" for a record without an outcome, else "-".
std::string status_text(const Record& record);

/// What was done to which file. Not inert.
std::string file_text(const Record& record);

/// The method and destination, with the reason wherever no plain allow rule decided. Not inert.
std::string request_text(const Record& record);

}  // namespace devbox::audit
