#pragma once

#include <map>
#include <set>

#include "audit/read/run_log.hpp"

namespace devbox::audit {

/// Reads what is appended to one log.
class Tail {
 public:
  /// Starts with the line that holds or begins at `offset`.
  Tail(OpenLog log, std::uint64_t offset, Warn warn);

  /// Visits at most `most` records whose outcome has arrived and, once the run is over, those that
  /// will never have one. False when nothing more can come.
  bool poll(const Visit& visit, std::size_t most = SIZE_MAX);

  /// The records that wait for their outcome, by id.
  std::map<std::uint64_t, Record> open;

 private:
  /// The record that `line` completes, if any.
  const Record* take(const Line& line);

  OpenLog log_;
  Warn warn_;
  ForwardLines lines_;
  LineParser parser_;
  Record record_;
};

/// Reads what is appended to the logs of a directory, those of later runs included.
class Follower {
 public:
  /// How often to `poll`.
  static constexpr std::chrono::milliseconds interval{150};

  /// Goes on where a reading of `listed` ends. Make it before that reading.
  Follower(sys::Path directory, const std::vector<RunLog>& listed, Warn warn);

  /// Takes over an unfinished record from that reading. False if its outcome cannot come.
  bool adopt(const Record& record);
  void poll(const Visit& visit);
  void visit_open(const Visit& visit) const;
  std::vector<std::string> live_runs() const;

 private:
  void find_new_logs();

  sys::Path directory_;
  Warn warn_;
  std::set<std::string> known_;
  std::map<std::string, Tail> tails_;
  std::filesystem::file_time_type listed_at_ = std::filesystem::file_time_type::min();
};

}  // namespace devbox::audit
