#pragma once

#include <map>
#include <set>

#include "audit/chain.hpp"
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

  /// If set, hears of the events among the lines. Each counts as a record for `poll`.
  std::function<void(const Event&)> on_event;
  /// Whether `poll` visits file records too.
  bool with_files = false;
  /// Where the chain stands at the last line read. Empty in a log of version 1.
  std::string head() const { return chain_ ? chain_->head() : ""; }

  const RunLog& log() const { return log_.log; }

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
  std::optional<Chain> chain_;
};

/// Reads what is appended to the logs of some directories, those of later runs included.
class Follower {
 public:
  /// How often to `poll`.
  static constexpr std::chrono::milliseconds interval{150};

  /// Goes on where a reading of `listed` ends. Make it before that reading.
  Follower(std::vector<LogDirectory> directories, const std::vector<RunLog>& listed, Warn warn);

  /// Takes over an unfinished record from that reading. False if its outcome cannot come.
  bool adopt(const Record& record);
  void poll(const Visit& visit);
  void visit_open(const Visit& visit) const;
  std::vector<RunLog> live_runs() const;

  /// Whether `poll` visits file records too.
  bool with_files = false;

 private:
  void find_new_logs();

  std::vector<LogDirectory> directories_;
  Warn warn_;
  std::set<std::string> known_;
  std::map<std::string, Tail> tails_;
  std::filesystem::file_time_type listed_at_ = std::filesystem::file_time_type::min();
};

}  // namespace devbox::audit
