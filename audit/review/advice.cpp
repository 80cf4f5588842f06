#include "audit/review/advice.hpp"

#include <algorithm>
#include <array>

#include "config/policy/hints.hpp"
#include "config/policy/host_ports.hpp"
#include "sys/text.hpp"

namespace devbox::audit {
namespace {

using config::Protocol;
using config::Reason;

bool is_about_destination(std::string_view reason) {
  constexpr std::array of_policy{Reason::deny_rule,
                                 Reason::telemetry,
                                 Reason::no_rule,
                                 Reason::mode,
                                 Reason::ambiguous_path,
                                 Reason::not_inspectable,
                                 Reason::private_address,
                                 Reason::max_allow,
                                 Reason::unreadable_operation};
  return std::ranges::any_of(of_policy, [&](Reason known) { return name(known) == reason; }) ||
         reason == reasons::asked || reason == reasons::unanswered || reason == reasons::judged ||
         reason == reasons::judge_failed;
}

}  // namespace

bool is_notice(const Record& record) { return record.reason == "published"; }

std::optional<PastAccess> PastAccess::of(const Record& record) {
  if (is_notice(record) || !(record.allowed || is_about_destination(record.reason))) return {};
  return of_any(record);
}

std::optional<PastAccess> PastAccess::of_any(const Record& record) {
  if (record.reason == "host_port") return {};  // No allow rule decides it.
  auto host = config::Host::parse(record.host);
  for (const Protocol protocol :
       {Protocol::https, Protocol::http, Protocol::tcp, Protocol::udp, Protocol::dns}) {
    if (host && name(protocol) == record.protocol) return PastAccess(record, protocol, *host);
  }
  return std::nullopt;
}

config::Access PastAccess::access() const {
  const auto port = static_cast<std::uint16_t>(record_->port);
  if (protocol_ == Protocol::dns) return {Protocol::https, host_, 443, "GET", "/"};
  if (protocol_ == Protocol::tcp || protocol_ == Protocol::udp) return {protocol_, host_, port};
  // A record that counts a flood has neither.
  const std::string_view method = record_->method;
  const std::string_view path = record_->path;
  config::Access access{protocol_, host_, port, method.empty() ? "GET" : method,
                        path.empty() ? "/" : path};
  if (record_->reason != name(Reason::unreadable_operation))
    access.operations = config::Operations::named(record_->operation, access.method);
  return access;
}

config::Verdict PastAccess::judged_by(const config::NetworkPolicy& policy) const {
  const config::Verdict by_name = evaluate_any(policy, access());
  const auto address = config::Address::parse(record_->address);
  if (!by_name.allowed || !address) return by_name;
  const config::Verdict by_address = policy.evaluate_address(access(), *address, false);
  return by_address.allowed ? by_name : by_address;
}

std::string PastAccess::rule_to_allow(const config::NetworkPolicy& policy) const {
  if (record_->reason == name(Reason::private_address)) return {};  // That takes a grant.
  const config::Verdict verdict = evaluate_any(policy, access());
  const bool helps = verdict.reason == Reason::no_rule || verdict.reason == Reason::mode ||
                     verdict.reason == Reason::telemetry;
  if (verdict.allowed || !helps || (protocol_ == Protocol::udp && !host_.address())) return {};
  if (host_.address() && special_kind(*host_.address()) && verdict.reason == Reason::mode)
    return {};
  std::string hint = hint_for(access(), verdict.partly_allowed);
  // A preset may stand for other hosts here, such as a company's registry.
  const auto& allow = policy.settings().allow;
  const bool is_in_force =
      hint.starts_with('@') && std::ranges::count(allow, hint, &config::Rule::text) > 0;
  return is_in_force ? plain_hint_for(access(), verdict.partly_allowed) : hint;
}

bool rules_can_help(const config::NetworkPolicy& policy) {
  return policy.settings().highest_mode >= config::Mode::allow;
}

std::string fix_for(const Record& record, const config::NetworkPolicy& policy) {
  const auto past =
      record.allowed || !rules_can_help(policy) ? std::nullopt : PastAccess::of(record);
  const std::string rule = past ? past->rule_to_allow(policy) : "";
  return rule.empty() ? "" : "devbox allow " + sys::shell_word(rule);
}

}  // namespace devbox::audit
