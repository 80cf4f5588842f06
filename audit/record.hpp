#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "audit/time.hpp"

namespace devbox::audit {

/// An attempt merged with its outcome. What does not apply is empty or zero. The texts come from
/// the sandbox: make them inert before showing them.
struct Record {
  bool finished() const { return duration_us.has_value(); }
  /// Empties the record and keeps its memory.
  void clear();

  std::uint64_t id = 0;  ///< Unique in its run.
  Time time;
  std::string run;
  bool allowed = false;
  std::string rule;
  std::string reason;
  std::string detail;
  std::string protocol;
  std::string method;
  std::string host;
  std::uint64_t port = 0;
  std::string path;
  std::string address;
  std::uint64_t status = 0;
  std::uint64_t bytes_up = 0;
  std::uint64_t bytes_down = 0;
  std::optional<std::uint64_t> duration_us;
  std::uint64_t pid = 0;
  std::string command;
  std::uint64_t count = 1;  ///< More for a record that stands for a flood of denials.
  std::string capture;      ///< A JSON object in printable ASCII.
  bool run_is_live = false;
};

inline std::string_view decision_of(const Record& record) {
  return record.allowed ? "allow" : "deny";
}

/// Where it went, as a rule would say it: "https://example.com/a", "tcp://example.com:22".
std::string destination_of(const Record& record);

}  // namespace devbox::audit
