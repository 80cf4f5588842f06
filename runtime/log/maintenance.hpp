#pragma once

#include <list>

#include "audit/ship/shipper.hpp"
#include "audit/show/summary.hpp"
#include "audit/writer.hpp"
#include "runtime/plan/plan.hpp"
#include "sys/thread.hpp"

namespace devbox::runtime {

/// What a run's log says of the run itself.
audit::RunInfo run_info(const RunPlan& plan);

/// One for each collector that the settings name.
std::vector<audit::Shipper> shippers_for(const config::Settings& settings,
                                         const config::Locations& locations);

/// What a run's log comes to.
struct TrafficSummary {
  std::vector<std::string> lines;  ///< For the user.
  audit::Totals totals;
  std::uint64_t unexpected_denials = 0;
};

/// Looks after a run's log from beside the run: retention, shipping, the summary and the last line.
class LogMaintenance {
 public:
  /// The log exists. Starts threads. Throws if shipping is required and fails.
  LogMaintenance(const RunPlan& plan, const std::string& run);

  /// The proxy has closed the log. Also notes the hosts that it calls new, for the next run.
  /// `policy` was in force at the end.
  TrafficSummary summarise(const config::NetworkPolicy& policy) const;
  /// Logs how the run ended and gives the collectors a last moment. Returns what went wrong.
  std::vector<std::string> finish(int status, const std::string& detail);
  /// Of the log's hash chain, after `finish`.
  const std::string& head() const { return head_; }

 private:
  const RunPlan& plan_;
  sys::Path log_;
  std::string head_;
  std::list<std::vector<std::string>> failures_;  ///< One for each worker.
  std::list<sys::Worker> workers_;
};

}  // namespace devbox::runtime
