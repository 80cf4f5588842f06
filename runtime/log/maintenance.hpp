#pragma once

#include <list>

#include "audit/ship/shipper.hpp"
#include "audit/writer.hpp"
#include "runtime/plan/plan.hpp"
#include "sys/worker.hpp"

namespace devbox::runtime {

/// What a run's log says of the run itself.
audit::RunInfo run_info(const RunPlan& plan);

/// One for each collector that the settings name.
std::vector<audit::Shipper> shippers_for(const config::Settings& settings,
                                         const config::Locations& locations);

/// Looks after a run's log from beside the run: retention, shipping, and the summary at its end.
class LogMaintenance {
 public:
  /// The log exists. Starts threads.
  LogMaintenance(const RunPlan& plan, const std::string& run);

  /// The log is closed. Gives the collectors a last moment, and returns what did not reach them.
  std::vector<std::string> finish();
  /// Also notes the hosts that it calls new, for the next run. `network` was in force at the end.
  std::vector<std::string> summarise(const config::NetworkPolicy& policy) const;

 private:
  const RunPlan& plan_;
  sys::Path log_;
  std::list<std::string> failures_;
  std::list<sys::Worker> workers_;
};

}  // namespace devbox::runtime
