#pragma once

#include <array>
#include <functional>
#include <string>
#include <unordered_map>

#include "audit/time.hpp"
#include "audit/writer.hpp"

namespace devbox::audit {

/// Bounds the room that denials take in a log. A denial belongs to four nested groups: its exact
/// repeats, its destination, its domain, and all of its protocol and reason. Each group has a
/// budget for the hour, past which its denials are only counted. So a flood uses up the narrowest
/// group that holds it, and a denial outside that group still gets its own record.
class FloodGate {
 public:
  /// Writes one record that stands for `count` denials. What differs among them is "*" or empty.
  using Report = std::function<void(const Attempt& shared, std::uint64_t count)>;

  explicit FloodGate(Report report) : report_(std::move(report)) {}

  /// Whether `denial`, whose record takes `bytes`, is to be written. If not, it is counted.
  bool admit(const Attempt& denial, std::size_t bytes, Time time);
  /// Reports the counts that have waited long enough, a wait that doubles while a flood lasts, and
  /// renews the budgets when their hour is over.
  void advance(Time time);
  void report_all();

 private:
  enum Level { repeats, destination, domain, everything, levels };

  struct Group {
    std::size_t used = 0;
    std::uint64_t counted = 0;
    int pid = 0;  ///< Of the last one counted.
    Time due;
    std::chrono::seconds wait{1};
  };

  void make_keys(const Attempt& denial);
  void report_due(Time time);
  void count(Group& group, Time time);
  void report(const std::string& key, Group& group);

  Report report_;
  std::array<std::unordered_map<std::string, Group>, levels> groups_;
  std::array<std::string, levels> keys_;
  Time period_start_;
  Time next_due_ = Time::max();
};

}  // namespace devbox::audit
