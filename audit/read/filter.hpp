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
  std::vector<std::string> reasons;
  std::string min_sent;
  std::string min_received;
  /// File records count too. With `actions` or `paths`, only they do.
  bool files = false;
  std::vector<std::string> actions;
  std::vector<std::string> paths;  ///< As records name them.
};

class Filter {
 public:
  /// Throws for a value that it cannot read, and for a run that is not among `logs`.
  Filter(const FilterFlags& flags, const std::vector<RunLog>& logs, Time present);

  /// Those of `logs` that can hold a match, set to pass over what cannot.
  std::vector<RunLog> narrow(std::vector<RunLog> logs) const;
  /// Those of `logs` that can hold a match, set to read their file records.
  std::vector<RunLog> narrow_to_files(std::vector<RunLog> logs) const;
  bool admits_files() const { return admits_files_; }
  bool matches(const Record& record) const;
  /// Only the runs and times bear on an event.
  bool matches(const Event& event) const;

 private:
  struct StatusRange {
    std::uint64_t low;
    std::uint64_t high;
  };
  static StatusRange parse_status(const std::string& text);
  /// A text that the lines of every match hold, or nothing.
  std::string needle() const;
  bool matches_file(const Record& record) const;

  std::vector<std::string> runs_;
  Time since_ = Time::min();
  Time until_ = Time::max();
  std::vector<std::string> hosts_;  ///< A name, or ".name" for all below it.
  std::vector<std::string> methods_;
  std::vector<StatusRange> statuses_;
  std::vector<std::string> processes_;
  std::optional<bool> allowed_;
  std::vector<std::string> reasons_;
  std::uint64_t min_sent_ = 0;
  std::uint64_t min_received_ = 0;
  std::vector<std::string> actions_;
  std::vector<std::string> paths_;
  bool admits_files_ = false;
};

/// Reads an age ("90s", "1h30m", "2 days ago"), "now", or a day ("today", "yesterday", a date), a
/// time ("14:30") or both, with an optional offset. Without one, it is local time. A day alone
/// stands for the given end of it.
enum class DayEnd { first, last };
std::optional<Time> parse_moment(std::string_view text, Time present, DayEnd end = DayEnd::first);

}  // namespace devbox::audit
