#pragma once

#include <array>
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "audit/time.hpp"
#include "audit/writer.hpp"

namespace devbox::audit {

/// Bounds the room that denials take in a log. A denial belongs to four nested groups: its exact
/// repeats, its destination, its domain, and all of its protocol and reason. Each group has a
/// budget for the hour, past which its denials are only counted. So a flood uses up the narrowest
/// group that holds it, and a denial outside that group still gets its own record.
class DenialLimiter {
 public:
  /// Writes one record that stands for `count` denials. What differs among them is "*" or empty.
  using Report = std::function<void(const Attempt& shared, std::uint64_t count)>;

  explicit DenialLimiter(Report report) : report_(std::move(report)) {}

  /// Whether `denial`, whose record takes `bytes`, is to be written. If not, it is counted.
  bool admit(const Attempt& denial, std::size_t bytes);
  /// Renews the budgets when their hour is over.
  void advance(Time time);
  /// Reports what was counted since the last time.
  void report_all();
  bool has_counts() const { return !counting_.empty(); }

 private:
  enum Level { repeats, destination, domain, everything, levels };

  struct Group {
    std::size_t used = 0;
    std::uint64_t counted = 0;
    int pid = 0;  ///< Of the last one counted.
  };

  void make_keys(const Attempt& denial);
  void report(const std::string& key, Group& group);

  Report report_;
  std::array<std::unordered_map<std::string, Group>, levels> groups_;
  std::array<std::string, levels> keys_;
  Time period_start_;
  std::vector<std::pair<const std::string, Group>*> counting_;
};

}  // namespace devbox::audit
