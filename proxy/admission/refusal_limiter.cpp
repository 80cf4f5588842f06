#include "proxy/admission/refusal_limiter.hpp"

#include <algorithm>

#include "config/limits.hpp"

namespace devbox::proxy {
namespace {

/// What one refusal takes from an allowance, as the time in which that grows back.
constexpr std::chrono::milliseconds host_cost = config::limits::late_refusal_time;
constexpr std::chrono::milliseconds overall_cost = host_cost / 10;
constexpr auto whole = host_cost * static_cast<int>(config::limits::late_refusals);
/// Enough for all the hosts that the overall allowance lets be short at one time.
constexpr std::size_t most_hosts = 20 * config::limits::late_refusals;

}  // namespace

void RefusalLimiter::note(const std::string& host, const Failure& refusal, Time present) {
  if (by_host_.size() >= most_hosts) {
    std::erase_if(by_host_, [&](const auto& entry) { return entry.second.whole_at <= present; });
  }
  Allowance& allowance = by_host_[host];
  allowance = {std::max(allowance.whole_at, present) + host_cost, refusal};
  overall_ = {std::max(overall_.whole_at, present) + overall_cost, refusal};
}

std::optional<Failure> RefusalLimiter::check(const std::string& host, Time present) const {
  const Allowance* allowance = &overall_;
  if (const auto own = by_host_.find(host);
      own != by_host_.end() && own->second.whole_at > overall_.whole_at) {
    allowance = &own->second;
  }
  if (allowance->whole_at <= present + whole) return std::nullopt;
  return Failure{429, "too_many_refusals",
                 "too many requests were refused just now. The last one: " + allowance->last.detail,
                 allowance->last.remedy};
}

}  // namespace devbox::proxy
