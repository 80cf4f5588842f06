#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "audit/time.hpp"

namespace devbox::audit {

/// The reasons for what was decided about a destination that no rule names.
namespace reasons {
inline constexpr std::string_view learned = "learned";
inline constexpr std::string_view asked = "asked";
inline constexpr std::string_view unanswered = "unanswered";
inline constexpr std::string_view judged = "judged";
inline constexpr std::string_view judge_failed = "judge_failed";
}  // namespace reasons

/// An attempt merged with its outcome, or what was done to a file. What does not apply is empty or
/// zero. The texts come from the sandbox: make them inert before showing them.
struct Record {
  bool is_file() const { return !action.empty(); }
  bool finished() const { return duration_us.has_value() || is_file(); }
  std::uint64_t bytes_sent() const { return head_bytes_up + bytes_up; }
  /// Empties the record and keeps its memory.
  void clear();

  std::uint64_t id = 0;  ///< Unique in its run.
  Time time;
  std::string run;
  std::string project;  ///< Empty for the project that was asked about.
  bool allowed = false;
  std::string rule;
  std::string reason;
  std::string detail;
  std::string protocol;
  std::string method;
  std::string host;
  std::uint64_t port = 0;
  std::string path;
  std::string operation;  ///< What it did: words of the form `KIND:NAME`, with spaces between them.
  std::string address;
  std::uint64_t status = 0;
  std::uint64_t head_bytes_up = 0;
  std::uint64_t bytes_up = 0;
  std::uint64_t bytes_down = 0;
  std::optional<std::uint64_t> duration_us;
  std::uint64_t pid = 0;
  std::string command;
  std::uint64_t count = 1;  ///< More for a record that stands for a flood of requests.
  std::string capture;      ///< A JSON object in printable ASCII.
  bool run_is_live = false;
  /// Only of a file, whose `count` is zero unless it stands for the files below `path`.
  std::string action;
  std::string from;
};

inline std::string_view decision_of(const Record& record) {
  return record.allowed ? "allow" : "deny";
}

/// Whether it was denied, and not as telemetry that a preset expects.
inline bool is_unexpected_denial(const Record& record) {
  return !record.allowed && record.reason != "telemetry";
}

/// Where it went, as a rule would say it: "https://example.com", "tcp://example.com:22".
std::string origin_of(const Record& record);

}  // namespace devbox::audit
