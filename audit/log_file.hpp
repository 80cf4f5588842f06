#pragma once

#include <cstdint>
#include <string>

#include "sys/descriptor.hpp"
#include "sys/file.hpp"

namespace devbox::audit {

/// The version in a log's first line. It changes only if a reader of today would misread a log.
inline constexpr std::uint64_t format_version = 1;
inline constexpr const char* log_extension = ".jsonl";

/// The writing end of a log: a new file that grows by whole lines.
class LogFile {
 public:
  explicit LogFile(const sys::Path& path);
  ~LogFile();

  /// The lines that wait for `flush`.
  std::string& pending() { return pending_; }

  /// After a failure the next call resumes at the same byte, so a full disk tears no line. Lines
  /// past a bounded backlog are dropped, and the log says how many.
  [[nodiscard]] bool flush();

 private:
  bool write_pending();

  sys::Descriptor file_;
  std::string pending_;
  std::uint64_t lost_ = 0;
};

/// Whether a run still writes to the log that is open at `fd`.
bool is_being_written(int fd);

}  // namespace devbox::audit
