#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "audit/record.hpp"
#include "audit/show/formats.hpp"

namespace devbox::audit {

struct Totals {
  void add(const Record& record);
  std::uint64_t bytes_sent() const { return head_bytes_up + bytes_up; }

  std::uint64_t requests = 0;
  std::uint64_t denied = 0;
  std::uint64_t head_bytes_up = 0;
  std::uint64_t bytes_up = 0;
  std::uint64_t bytes_down = 0;
  Time first = Time::max();
  Time last = Time::min();
};

/// Totals for each value of one field. Past a bounded number of values, the rest share a group.
class Summary {
 public:
  /// Throws if there is no such field to group by.
  explicit Summary(const std::string& field);

  void add(const Record& record);
  /// Runs in their order; other groups with the most requests first.
  std::vector<std::pair<std::string, Totals>> groups() const;
  std::string text(Format format) const;

 private:
  std::string field_;
  const std::string& (*key_of_)(const Record&, std::string& scratch) = nullptr;
  std::string scratch_;
  std::unordered_map<std::string, Totals> groups_;
  std::size_t bytes_ = 0;
};

}  // namespace devbox::audit
