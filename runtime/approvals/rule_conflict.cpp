#include "runtime/approvals/rule_conflict.hpp"

#include "config/policy/host_ports.hpp"

namespace devbox::runtime {

std::optional<RuleConflict> find_conflict(const std::string& text,
                                          const config::NetworkPolicy& policy) {
  if (text.starts_with('@')) return std::nullopt;
  using config::Protocol;
  using Scheme = config::Rule::Scheme;
  const auto rule = config::Rule::parse(text);
  const auto host = rule.subdomains ? config::Host::parse("any." + rule.host.text()) : rule.host;
  Protocol protocol = rule.scheme == Scheme::http ? Protocol::http : Protocol::https;
  if (rule.scheme == Scheme::tcp) protocol = Protocol::tcp;
  if (rule.scheme == Scheme::udp) protocol = Protocol::udp;
  const std::string operation = rule.operations.empty() ? "" : rule.operations.front();
  const std::string usual = operation.empty() ? "GET" : "POST";
  const std::string method = rule.methods.empty() ? usual : rule.methods.front();
  const std::string path = rule.example_path();
  const config::Host& example = host ? *host : rule.host;
  const config::Access access{
      protocol, example, rule.port.value_or(protocol == Protocol::http ? 80 : 443),
      method,   path,    config::Operations::named(operation, method)};
  const config::Verdict verdict = evaluate_any(policy, access);
  const bool by_mode = verdict.reason == config::Reason::mode;
  if (verdict.allowed || verdict.reason == config::Reason::no_rule ||
      verdict.reason == config::Reason::unreadable_operation ||
      (by_mode && verdict.source.empty())) {
    return std::nullopt;
  }
  const bool flag_helps = by_mode && verdict.highest_mode >= config::Mode::allow;
  return RuleConflict{verdict.reason, explain(access, verdict),
                      flag_helps ? "Run with --proxy" : remedy(access, verdict)};
}

}  // namespace devbox::runtime
