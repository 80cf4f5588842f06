#pragma once

#include <string>
#include <vector>

#include "audit/read/run_log.hpp"

namespace devbox::audit {

/// The flags that select records, as typed. The values of one flag are alternatives, and may be
/// separated by commas.
struct FilterFlags {
  std::vector<std::string> runs;
  std::string since;
  std::string until;
  std::vector<std::string> hosts;
  std::vector<std::string> methods;
  std::vector<std::string> statuses;
  std::vector<std::string> processes;
  std::string decision;
  bool denied = false;
};

class Filter {
 public:
  /// Throws for a value that it cannot read, and for a run that is not among `logs`.
  Filter(const FilterFlags& flags, const std::vector<RunLog>& logs, Time present);

  /// Those of `logs` that can hold a match.
  std::vector<RunLog> narrow(std::vector<RunLog> logs) const;
  bool matches(const Record& record) const;

 private:
  struct StatusRange {
    std::uint64_t low;
    std::uint64_t high;
  };
  static StatusRange parse_status(const std::string& text);

  std::vector<std::string> runs_;
  Time since_ = Time::min();
  Time until_ = Time::max();
  std::vector<std::string> hosts_;  ///< A name, or ".name" for all below it.
  std::vector<std::string> methods_;
  std::vector<StatusRange> statuses_;
  std::vector<std::string> processes_;
  std::optional<bool> allowed_;
};

/// Reads an age ("90s", "15m", "2h", "7d", "1w"), "today", "yesterday", a time of today ("14:30"),
/// or a date with an optional time and offset. Without an offset, it is local time.
std::optional<Time> parse_moment(std::string_view text, Time present);

}  // namespace devbox::audit
