#include "netfw/plan.hpp"

#include <fmt/core.h>

#include "config/limits.hpp"
#include "config/policy/capture.hpp"
#include "config/policy/network_policy.hpp"
#include "config/policy/network_settings.hpp"
#include "netfw/guest.hpp"

namespace devbox::netfw {
namespace {

// `outgoing` runs after `capture`, so redirected packets have a loopback destination there.
// `leaving` is needed because a socket bound to pasta's device sends even those to pasta, which
// would hand them to the host's loopback. What is sent on loopback is never redirected, and
// `untracked` spares it connection tracking, a twentieth of a small request.
constexpr std::string_view script = R"(flush ruleset
table inet devbox {{
  counter unlogged_tcp {{}}
  counter unlogged_udp {{}}
  chain untracked {{
    type filter hook output priority -300; policy accept;
    ip saddr 127.0.0.0/8 ip daddr 127.0.0.0/8 notrack
  }}
  chain capture {{
    type nat hook output priority -100; policy accept;
    ip daddr 127.0.0.0/8 accept
    ip daddr {own} accept
{capture}  }}
  chain outgoing {{
    type filter hook output priority 0; policy drop;
    tcp flags == rst | ack tcp sequence 0 ip saddr 127.0.0.0/8 {limit} {log} "{closed}"
    ip daddr 127.0.0.0/8 accept
    ip daddr {own} accept
    ip6 daddr ::1 accept
{to_guest}{udp_granted}    ip6 daddr fe80::/10 meta l4proto tcp reject with tcp reset
{refusals}  }}
  chain granted {{
    ct status confirmed accept
    {limit} {log} "{passed}" accept
    counter name unlogged_udp reject
  }}
  chain leaving {{
    type filter hook postrouting priority 0; policy drop;
    meta oiftype loopback accept
{to_guest}{udp_accept}  }}
  chain arriving {{
    type filter hook input priority 0; policy drop;
    meta iiftype loopback accept
    meta l4proto udp ct state established accept
{from_guest}  }}
{guest_chains}}}
)";

constexpr std::string_view refusals =
    R"(    tcp flags syn {limit} {log} "{held}" drop
    tcp flags syn counter name unlogged_tcp
    meta l4proto tcp reject with tcp reset
    meta l4proto udp {limit} {log} "{refused}" reject
    meta l4proto udp counter name unlogged_udp
    reject
)";

// A VM's packets meet the same rules on their way through as a command's do on their way out. Its
// kernel can send anything, so only its own IPv4 address gets that far, and to no address of ours.
// Every IPv6 address is local here, so those packets are refused as they arrive.
constexpr std::string_view guest_chains = R"(  chain guest_sending {{
    type filter hook prerouting priority -300; policy drop;
    iifname != "{device}" accept
    ip saddr {guest} ip daddr != {{ 127.0.0.0/8, {own}, {router} }} accept
    ip6 saddr {guest_v6} meta l4proto {{ tcp, udp }} accept
    {neighbours} accept
  }}
  chain guest_ipv6 {{
    type filter hook input priority -1; policy drop;
    iifname != "{device}" accept
    meta nfproto ipv4 accept
    {neighbours} accept
{refusals}  }}
  chain guest_capture {{
    type nat hook prerouting priority -100; policy accept;
    iifname != "{device}" accept
{capture}  }}
  chain guest_forwarding {{
    type filter hook forward priority 0; policy drop;
    oifname "{device}" meta l4proto udp ct state established accept
    iifname != "{device}" drop
{udp_granted}{refusals}  }}
  chain guest_source {{
    type nat hook postrouting priority 100; policy accept;
    ip saddr {guest} snat ip to {own}
  }}
)";

std::string udp_rules(const NetworkPlan& plan, std::string_view verdict) {
  std::string rules;
  for (const auto& [address, port] : plan.udp) {
    rules += fmt::format("    ip daddr {} udp dport {} {}\n", address.text(), port, verdict);
  }
  return rules;
}

}  // namespace

NetworkPlan plan_network(const config::NetworkPolicy& policy) {
  const config::NetworkSettings& settings = policy.settings();
  NetworkPlan plan{.pasta = settings.mode != config::Mode::deny, .egress = settings.has_egress()};
  for (const auto& rule : settings.allow) {
    if (rule.scheme != config::Rule::Scheme::udp || !rule.port || !rule.host.address()) continue;
    if (!policy.evaluate({config::Protocol::udp, rule.host, *rule.port}).allowed) continue;
    plan.udp.push_back({*rule.host.address(), *rule.port});
  }
  return plan;
}

std::string ruleset(const NetworkPlan& plan) {
  using fmt::arg;
  std::string capture = udp_rules(plan, "accept") +
                        fmt::format("    meta nfproto ipv4 udp dport 53 dnat ip to {}:{}\n",
                                    listener_address, stub_port);
  if (plan.egress) {
    capture += fmt::format("    meta nfproto ipv4 meta l4proto tcp dnat ip to {}:{}\n",
                           listener_address, listener_port);
  }
  const std::string limit =
      fmt::format("limit rate {}/second burst {} packets", config::limits::logged_flows_per_second,
                  config::limits::logged_flows_burst);
  const std::string log = fmt::format("log group {} prefix", log_group);
  const std::string refusing =
      fmt::format(refusals, arg("limit", limit), arg("log", log), arg("held", logged_held),
                  arg("refused", logged_refused));
  const std::string granted = udp_rules(plan, "goto granted");
  const auto for_guest = [&](std::string_view text) {
    if (!plan.guest) return std::string();
    return fmt::format(fmt::runtime(text), arg("device", guest::device), arg("own", own_address),
                       arg("guest", guest::address), arg("router", guest::router),
                       arg("guest_v6", guest::address_v6),
                       arg("neighbours", "icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert }"),
                       arg("capture", capture), arg("udp_granted", granted),
                       arg("refusals", refusing));
  };
  return fmt::format(script, arg("own", own_address), arg("limit", limit), arg("log", log),
                     arg("capture", capture), arg("refusals", refusing),
                     arg("udp_accept", udp_rules(plan, "accept")), arg("udp_granted", granted),
                     arg("passed", logged_passed), arg("closed", logged_closed),
                     arg("to_guest", for_guest("    oifname \"{device}\" accept\n")),
                     arg("from_guest", for_guest("    iifname \"{device}\" ct status dnat accept\n"
                                                 "    iifname \"{device}\" {neighbours} accept\n")),
                     arg("guest_chains", for_guest(guest_chains)));
}

std::vector<std::string> pasta_arguments(const std::string& target) {
  // clang-format off
  return {"pasta", "--quiet", "--config-net", "--netns", target, "--no-netns-quit",
          // With every address given, pasta needs no route on the host and copies nothing from it.
          "-4", "-i", "lo", "-I", pasta_device, "-M", "02:00:c6:13:00:01",
          "-a", own_address, "-n", "24", "-g", std::string(config::capture::gateway),
          "--no-map-gw", "--no-dhcp", "--no-icmp", "--no-tcp",
          "-t", "none", "-u", "none", "-T", "none", "-U", "none"};
  // clang-format on
}

}  // namespace devbox::netfw
