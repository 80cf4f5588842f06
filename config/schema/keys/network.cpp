#include <fmt/core.h>

#include "config/schema/key.hpp"
#include "config/schema/presets.hpp"
#include "config/schema/untrusted.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

constexpr std::string_view mode_schema = R"({"enum": ["deny", "loopback", "allow", "all"]})";
constexpr std::string_view port_schema = R"({"type": "integer", "minimum": 1, "maximum": 65535})";

Mode read_mode(const Value& value) {
  return static_cast<Mode>(value.choice({"deny", "loopback", "allow", "all"}));
}

/// A grant brings the mode that it needs, unless the user or a project has chosen one.
void imply_mode(Draft& draft, const Value& value, Mode mode) {
  // The organisation's mirrors open no way out for a run that has none.
  if (draft.chosen_mode || draft.network.mode >= mode || value.layer.origin == Origin::organisation)
    return;
  draft.network.mode = mode;
  draft.network.mode_source = value.source();
}

void set_mode(Draft& draft, const Value& value) {
  const Mode mode = read_mode(value);
  if (!value.layer.trusted) {
    if (mode > draft.effective_mode()) throw Untrusted(value.layer.document.name());
    // Lowering the mode to `loopback` must not be a way to have ports published.
    if (mode < draft.effective_mode()) draft.publish_chosen = true;
  }
  if (value.layer.origin == Origin::builtin) {
    draft.network.mode = mode;
  } else {
    draft.chosen_mode = mode;
  }
  draft.network.mode_source = value.source();
}

/// With some to spare for presets and later layers, since moving a long list is slow.
template <std::vector<Rule> NetworkSettings::* list>
void reserve(Draft& draft, std::size_t more) {
  std::vector<Rule>& rules = draft.network.*list;
  if (rules.capacity() < rules.size() + more) rules.reserve(2 * (rules.size() + more));
}

bool names_preset(const Value& value) { return sys::trim(value.text()).starts_with('@'); }

void add_allow(Draft& draft, const Value& value) {
  imply_mode(draft, value, Mode::allow);
  if (names_preset(value)) return allow_preset(draft, value);
  Rule rule = types::read_rule(value);
  if (!rule.port && (rule.scheme == Rule::Scheme::tcp || rule.scheme == Rule::Scheme::udp)) {
    value.fail(fmt::format("bad rule \"{}\": it needs a port", rule.text),
               fmt::format("write {}:PORT", rule.canonical()));
  }
  if (const auto& address = rule.host.address();
      rule.scheme == Rule::Scheme::udp && (!address->is_v4() || address->bytes()[0] == 127)) {
    value.fail(fmt::format("bad rule \"{}\": a sandbox cannot reach that", rule.text),
               "a udp:// rule needs an IPv4 address that is not loopback");
  }
  draft.network.allow.push_back(std::move(rule));
}

void add_deny(Draft& draft, const Value& value) {
  if (names_preset(value)) return deny_preset(draft, value);
  Rule rule = types::read_rule(value);
  // A path from an API's reference, such as /repos/{owner}, would deny nothing.
  if (rule.text.find('{') != std::string::npos) {
    value.fail(fmt::format("bad rule \"{}\": braces are not wildcards", rule.text),
               "write * for a segment, a rule for each alternative, or %7B and %7D for braces");
  }
  draft.network.deny.push_back(std::move(rule));
}

Rule read_telemetry(const Value& value) {
  Rule rule = types::read_rule(value);
  if (!rule.operations.empty())
    value.fail("telemetry is known by its host and path alone", R"(put the rule in "deny")");
  rule.telemetry = true;
  return rule;
}

AddressRange read_range(const Value& value) {
  const auto range = AddressRange::parse(value.word());
  if (!range) {
    value.fail(fmt::format("\"{}\" is not an address or a range", value.text()),
               "write it like 10.20.0.0/16 or fd12::/32; names go in \"network.allow\"");
  }
  return *range;
}

void add_port(std::vector<std::uint16_t>& ports, const Value& value) {
  ports.push_back(static_cast<std::uint16_t>(value.number(1, UINT16_MAX)));
}

void add_host_port(Draft& draft, const Value& value) {
  add_port(draft.network.host_ports, value);
  imply_mode(draft, value, Mode::loopback);
}

void add_login_port(Draft& draft, const Value& value) {
  add_port(draft.network.login_ports, value);
}

void add_publish(Draft& draft, const Value& value) {
  const bool word = value.json.kind == Json::Kind::string;
  if (word) {
    value.choice({"auto"});
    draft.network.publish_auto = true;
  } else {
    for (const Value& port : value.items()) add_port(draft.network.publish, port);
  }
  if (value.layer.origin == Origin::builtin) return;
  draft.publish_chosen = true;
  if (word || !value.json.items.empty()) imply_mode(draft, value, Mode::loopback);
}

void set_unknown(Draft& draft, const Value& value) {
  draft.network.unknown = static_cast<Unknown>(value.choice({"deny", "ask", "learn", "judge"}));
  if (draft.network.unknown != Unknown::deny) imply_mode(draft, value, Mode::allow);
}

std::chrono::seconds read_ask_time(const Value& value) {
  return std::chrono::seconds(value.number(1, 3600));
}

}  // namespace

std::vector<Key> network_keys() {
  return {
      {"network.mode",
       Who::trusted,
       {mode_schema, set_mode},
       "How far the sandbox's network reaches.",
       "deny",
       "loopback allow"},
      {"network.max_mode", Who::organisation,
       replaced(DEVBOX_FIELD(network.highest_mode), Type{mode_schema, read_mode}),
       "The highest mode that any layer or flag can ask for."},
      {"network.allow",
       Who::trusted,
       {types::string_schema, add_allow, true, reserve<&NetworkSettings::allow>},
       "Rules for what the sandbox may reach."},
      {"network.deny",
       Who::anyone,
       {types::string_schema, add_deny, true, reserve<&NetworkSettings::deny>},
       "Rules for what it may not reach. A deny beats every allow."},
      {"network.telemetry", Who::builtin,
       added(DEVBOX_FIELD(network.deny), Type{types::string_schema, read_telemetry}),
       "Hosts that are denied, and marked as expected, unless a rule allows them."},
      {"network.private", Who::trusted,
       added(DEVBOX_FIELD(network.private_ranges), Type{types::string_schema, read_range}),
       "Private ranges that allowed names may resolve to."},
      {"network.host_ports",
       Who::trusted,
       {port_schema, add_host_port, true},
       "Ports of the host's localhost that the sandbox reaches under the same name."},
      {"network.publish",
       Who::trusted,
       {R"({"oneOf": [{"const": "auto"}, {"type": "array",
            "items": {"type": "integer", "minimum": 1, "maximum": 65535}}]})",
        add_publish},
       "Ports of the sandbox to publish on the host's 127.0.0.1, or \"auto\" for all of them."},
      {"network.login_ports",
       Who::trusted,
       {port_schema, add_login_port, true},
       "Ports to publish while the sandbox listens on them, for a login's callback."},
      {"network.unknown",
       Who::trusted,
       {R"({"enum": ["deny", "ask", "learn", "judge"]})", set_unknown},
       "What becomes of a request that no rule names.",
       {},
       "deny"},
      {"network.judge", Who::user, replaced(DEVBOX_FIELD(network.judge_command), types::command),
       "The command that decides when \"unknown\" is \"judge\"."},
      {"network.ask_seconds", Who::user,
       replaced(DEVBOX_FIELD(network.ask_time),
                Type{R"({"type": "integer", "minimum": 1, "maximum": 3600})", read_ask_time}),
       "How long a question or the judge may take before the request is denied."},
      {.path = "network.upstream.url",
       .who = Who::user,
       .merge = replaced(DEVBOX_FIELD(upstream_url), types::text),
       .description = "A company proxy, in place of the host's HTTPS_PROXY. Empty is direct.",
       .concealed = true},
      {"network.upstream.no_proxy", Who::user,
       added(DEVBOX_FIELD(network.upstream.no_proxy), types::word),
       "Hosts and ranges to reach directly, beside those of the host's NO_PROXY."},
      {"network.upstream.ca_files", Who::user,
       added(DEVBOX_FIELD(network.upstream.ca_files), types::real_path),
       "PEM files of more authorities to trust for origins."},
  };
}

}  // namespace devbox::config
