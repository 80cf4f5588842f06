#pragma once

#include <map>

#include "audit/record.hpp"
#include "proxy/admission/budgets.hpp"
#include "runtime/log/run_policies.hpp"

/// What `packages` and `limits.sent` make of a request that the rules allow.
namespace devbox::cli {

/// What can be told without asking the registry.
std::optional<proxy::Failure> package_refusal(const config::PackagePolicy& policy,
                                              const config::Access& access);

/// What only a run can tell, a sentence for each.
std::vector<std::string> checks_left_to_a_run(const config::Settings& settings,
                                              const config::Access& access);

/// Judges logged requests again, in their order.
class LimitReplay {
 public:
  /// The log has no dates, and no size of what was never sent. So a refusal for either stays for as
  /// long as the draft has any age or budget for it. `draft` must outlive this.
  std::optional<proxy::Failure> refusal(const audit::Record& record, const config::Access& access,
                                        const runtime::RunPolicies::Policy& draft);

 private:
  std::map<std::string, proxy::Budgets> by_run_;
};

}  // namespace devbox::cli
