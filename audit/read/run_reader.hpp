#pragma once

#include <deque>
#include <memory>
#include <unordered_map>

#include "audit/read/run_log.hpp"

namespace devbox::audit {

/// The records of one log, merged, in the order of their attempts. Memory does not grow with the
/// log, even behind a request that outlasts a million others.
class RunReader {
 public:
  /// `parser` and `warn` must outlive it.
  RunReader(OpenLog log, LineParser& parser, const Warn& warn);

  /// Valid until the next call. Null at the end.
  const Record* next();

 private:
  struct Waiting {
    bool is_settled() const { return record ? record->finished() : passed_over; }

    std::unique_ptr<Record> record;  ///< Null until one of its lines has the needle.
    std::uint64_t id;
    std::uint64_t offset;
    bool passed_over = false;
  };

  void settle_first();
  bool read_line();
  bool can_pass_over(std::string_view line) const;
  std::unique_ptr<Record> parse_attempt(const Line& line);
  bool add_attempt(const Line& line, std::uint64_t id);
  bool merge_outcome(const Line& line, Waiting& waiting);
  bool add_outcome(const Line& line, std::uint64_t id);
  void find_late_outcomes();
  void fetch_late_outcome(Waiting& waiting);

  OpenLog log_;
  LineParser& parser_;
  const Warn& warn_;
  ForwardLines lines_;
  bool ended_ = false;
  std::deque<Waiting> waiting_;
  std::vector<std::unique_ptr<Record>> spare_;
  /// The offsets, by id, of the last outcomes or running counts that are far from their attempts.
  std::optional<std::unordered_map<std::uint64_t, std::uint64_t>> late_;
};

}  // namespace devbox::audit
