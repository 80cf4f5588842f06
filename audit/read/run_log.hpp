#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "audit/read/line_parser.hpp"
#include "audit/record.hpp"
#include "audit/run_info.hpp"
#include "sys/file.hpp"

namespace devbox::audit {

/// One run's log, as it was when it was listed.
struct RunLog {
  /// Nothing if there is no regular file at `path`.
  static std::optional<RunLog> at(const sys::Path& path);

  sys::Path path;
  std::string run;
  Time modified;  ///< No record is later.
  std::uint64_t size = 0;
  std::uint64_t start = 0;  ///< The offset of the first line to read.
  /// If not empty, a reader may pass over a record that has this text in neither of its lines.
  std::string needle;
};

/// The logs in `directory`, oldest run first.
std::vector<RunLog> list_logs(const sys::Path& directory);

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

  /// Reports a line that is no sound attempt or outcome, unless it is the header.
  void report(const Line& line, const Warn& warn) const;

  RunLog log;
  sys::Descriptor file;
  bool live = false;
  Time started = Time::min();
  RunInfo info;
};

}  // namespace devbox::audit
