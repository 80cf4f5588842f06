#include "config/policy/host_ports.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "config/policy/rule_index.hpp"

namespace devbox::config {
namespace {

constexpr std::array<std::string_view, 3> names{"localhost", "127.0.0.1", "[::1]"};

}  // namespace

Verdict evaluate_host_port(const NetworkSettings& settings, std::uint16_t port) {
  const RuleIndex denies(settings.deny, RuleIndex::Sense::deny);
  for (const std::string_view name : names) {
    const Host host = Authority::parse(name).value().host;
    const RuleIndex::Outlook found = denies.look_up({Protocol::tcp, host, port});
    if (const Rule* rule = found.match != nullptr ? found.match : found.partial) {
      const Reason reason = rule == found.match ? Reason::deny_rule : Reason::not_inspectable;
      return {false, reason, rule->text, rule->source};
    }
  }
  return {true, Reason::allow_rule, "host_ports"};
}

std::string note_on_loopback(const Rule& rule, const NetworkSettings& settings) {
  if (!rule.port || rule.is_from_preset() || !settings.private_ranges.empty() ||
      std::ranges::count(names, rule.host.url_text()) == 0 ||
      std::ranges::count(settings.host_ports, *rule.port) > 0)
    return {};
  return fmt::format(
      R"(the rule {0} does not open the host's port: run with --host-port {1}, or write "host_ports": [{1}] in "network")",
      rule.text, *rule.port);
}

Verdict evaluate_any(const NetworkPolicy& policy, const Access& access) {
  const NetworkSettings& settings = policy.settings();
  if (access.protocol == Protocol::udp || std::ranges::count(names, access.host.url_text()) == 0 ||
      std::ranges::count(settings.host_ports, access.port) == 0) {
    return policy.evaluate(access);
  }
  return evaluate_host_port(settings, access.port);
}

}  // namespace devbox::config
