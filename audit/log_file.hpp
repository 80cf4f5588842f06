#pragma once

#include <cstdint>
#include <string>

#include "audit/chain.hpp"
#include "audit/event.hpp"
#include "sys/descriptor.hpp"
#include "sys/file.hpp"

namespace devbox::audit {

/// The version in a log's first line. It changes only if a reader of today would misread a log.
inline constexpr std::uint64_t format_version = 2;
inline constexpr const char* log_extension = ".jsonl";

/// The writing end of a log: a new file that grows by whole, chained lines.
class LogFile {
 public:
  /// `first` becomes the header.
  LogFile(const sys::Path& path, const Event& first);
  ~LogFile();

  /// The JSON objects that wait for `flush`, one to a line.
  std::string& pending() { return pending_; }
  /// The bytes of all lines that a `flush` has seen, apart from file records.
  std::uint64_t size() const { return size_; }

  /// After a failure the next call resumes at the same byte, so a full disk tears no line. Lines
  /// past a bounded backlog are dropped, and the log says how many.
  [[nodiscard]] bool flush();

 private:
  void chain_pending();
  bool write_chained();

  sys::Descriptor file_;
  Chain chain_;
  std::string pending_;
  std::string chained_;
  std::uint64_t size_ = 0;
  std::uint64_t lost_ = 0;
};

/// Whether a run still writes to the log that is open at `fd`.
bool is_being_written(int fd);

/// An empty file that stands beside a run's log until `close_log`. It tells a run that was killed
/// from a log that has lost its end.
sys::Path unclosed_marker(sys::Path log);

/// Appends a run's end to its log, whose writer is gone. Returns the head of the chain.
std::string close_log(const sys::Path& log, const Event& end);

}  // namespace devbox::audit
