// Five lines: an allow rule, a deny rule, and the method, authority and target of a request.
#include <fmt/core.h>

#include "config/policy/network_policy.hpp"
#include "config/policy/network_settings.hpp"
#include "config/policy/path_readings.hpp"
#include "sys/error.hpp"
#include "tests/fuzz/target.hpp"

namespace devbox::fuzz {
namespace {

using namespace config;

std::vector<Rule> rules_in(std::string_view text) {
  std::vector<Rule> rules;
  try {
    rules.push_back(Rule::parse(text));
  } catch (const sys::Error&) {
    return {};
  }
  const std::string canonical = rules[0].canonical();
  require(Rule::parse(canonical).canonical() == canonical);
  return rules;
}

void check_path(std::string_view path) {
  const auto readings = path_readings(path, Stars::literal);
  if (!readings) return;
  require(readings->front() == spell_path(path, Stars::literal));
  require(!is_plain_path(path) || readings->size() == 1);
  for (const std::string& reading : *readings) require(reading.starts_with('/'));
}

}  // namespace

void examine(std::string_view input) {
  const std::vector<Rule> allow = rules_in(take_line(input));
  const std::vector<Rule> deny = rules_in(take_line(input));
  const std::string_view method = take_line(input);
  const auto authority = Authority::parse(take_line(input));
  const std::string_view target = take_line(input);
  if (!authority) return;
  require(Host::parse(authority->host.url_text()) == authority->host);
  if (!target.starts_with('/')) return;
  check_path(target);

  const NetworkPolicy denying({.mode = Mode::all, .deny = deny});
  const NetworkPolicy both({.mode = Mode::allow, .allow = allow, .deny = deny});
  for (const Protocol protocol : {Protocol::https, Protocol::tcp}) {
    const bool web = protocol == Protocol::https;
    const Access access{protocol, authority->host, authority->port.value_or(443), web ? method : "",
                        web ? target : ""};
    const Verdict alone = denying.evaluate(access);
    const Verdict verdict = both.evaluate(access);
    require(alone.allowed || alone.reason == Reason::private_address || !verdict.allowed);
    require(!verdict.allowed || (!allow.empty() && allow[0].covers(authority->host)));
    require(!explain(access, verdict).empty() &&
            remedy(access, verdict).empty() == verdict.allowed);
  }
}

}  // namespace devbox::fuzz
