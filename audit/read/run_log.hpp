#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "audit/event.hpp"
#include "audit/read/line_parser.hpp"
#include "audit/record.hpp"
#include "sys/file.hpp"

namespace devbox::audit {

/// One run's log, as it was when it was listed.
struct RunLog {
  /// Nothing if there is no regular file at `path`.
  static std::optional<RunLog> at(const sys::Path& path);

  std::string path;
  std::string run;
  std::string project;  ///< For its records.
  Time modified;        ///< No record is later.
  std::uint64_t size = 0;
  std::uint64_t start = 0;  ///< The offset of the first line to read.
  /// If not empty, a reader may pass over a record that has this text in neither of its lines.
  std::string needle;
  bool files = false;  ///< Its file records are read, in place of its requests.
};

/// Where one project's logs are.
struct LogDirectory {
  sys::Path path;
  std::string project;  ///< For its records.
};

/// The logs in `directories`, oldest run first.
std::vector<RunLog> list_logs(const std::vector<LogDirectory>& directories);
inline std::vector<RunLog> list_logs(const sys::Path& directory) {
  return list_logs(std::vector<LogDirectory>{{directory}});
}

/// The second in which a run started, if `run` is a run's id.
std::optional<Time> time_in_name(std::string_view run);

/// The latest run of a listing that is not empty. Names alone order runs only to the second.
const RunLog& last_started(const std::vector<RunLog>& logs);

/// Hears of lines and logs that are skipped, in one sentence each.
using Warn = std::function<void(const std::string&)>;
inline void ignore_warning(const std::string&) {}
/// The record is valid only during the call.
using Visit = std::function<void(const Record&)>;

/// A log that is open for reading.
struct OpenLog {
  /// Nothing, after a warning, if it cannot be read or has a later format.
  static std::optional<OpenLog> open(const RunLog& log, const Warn& warn);

  /// Reports a line that is no sound attempt or outcome, unless it is the header, an event or a
  /// whole file record.
  void report(const Line& line, const Warn& warn) const;

  /// What each of its records starts from.
  Record blank_record() const;
  /// The event on a header's or an event's line. Nothing for other lines.
  std::optional<Event> event_on(std::string_view line) const;
  /// Its header's event and, if the run has ended, that of its last line.
  std::vector<Event> events() const;

  RunLog log;
  sys::Descriptor file;
  bool live = false;
  Time started = Time::min();
};

}  // namespace devbox::audit
