#include "cli/policy_limits.hpp"

#include <fmt/core.h>

#include "audit/review/advice.hpp"
#include "audit/review/package_findings.hpp"
#include "proxy/packages/refusals.hpp"

namespace devbox::cli {
namespace {

namespace packages = proxy::packages;
using config::Protocol;

packages::Identity identity_of(const config::PackagePolicy& policy, const config::Access& access) {
  return packages::identify(policy.registries, access.host, access.port, access.target);
}

bool must_age(const config::PackagePolicy& policy, const config::Access& access) {
  const packages::Identity identity = identity_of(policy, access);
  const auto& url = identity.url;
  if (!url && identity.is_surely_named()) return policy.must_age(*identity.named);
  return url && url->kind != packages::PackageUrl::Kind::other && policy.must_age(url->package);
}

}  // namespace

std::optional<proxy::Failure> package_refusal(const config::PackagePolicy& policy,
                                              const config::Access& access) {
  if (access.protocol == Protocol::tcp)
    return packages::refusal_of_tunnel(policy, access.host, access.port);
  return packages::refusal_by_name(policy, identity_of(policy, access));
}

std::vector<std::string> checks_left_to_a_run(const config::Settings& settings,
                                              const config::Access& access) {
  std::vector<std::string> lines;
  if (must_age(settings.packages, access)) {
    lines.push_back(
        fmt::format("A run holds it to packages.min_age, {}.", settings.packages.min_age_text));
  }
  for (const config::SentLimit& limit : settings.sent_limits) {
    if (access.protocol == Protocol::udp || !limit.covers(access.host, access.port)) continue;
    lines.push_back(fmt::format("It counts towards the {} bytes of limits.sent for {} ({}).",
                                limit.bytes, limit.name, limit.source));
  }
  return lines;
}

std::optional<proxy::Failure> LimitReplay::refusal(const audit::Record& record,
                                                   const config::Access& access,
                                                   const runtime::RunPolicies::Policy& draft) {
  if (auto refusal = package_refusal(draft.packages, access)) return refusal;
  // What a request's fields made ambiguous is not in the log either.
  if ((audit::is_age_refusal(record) && must_age(draft.packages, access)) ||
      (record.reason == audit::reasons::package_unknown && draft.packages.restricts())) {
    return proxy::Failure{403, record.reason, record.detail};
  }
  if (draft.sent_limits.empty()) return std::nullopt;
  proxy::Budgets& budgets = by_run_.try_emplace(record.run, draft.sent_limits).first->second;
  proxy::Budgets::Meter meter = budgets.meter_for({access.protocol, access.host, access.port});
  if (meter.empty()) return std::nullopt;
  const bool fits = record.bytes_sent() <= meter.left();
  if (fits) meter.take(record.bytes_sent());
  if (fits && record.reason != audit::reasons::over_budget) return std::nullopt;
  return meter.refusal();
}

}  // namespace devbox::cli
