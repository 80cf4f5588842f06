#include "config/policy/network_policy.hpp"

#include <algorithm>

#include "config/policy/network_settings.hpp"
#include "config/policy/path_readings.hpp"
#include "config/policy/rule_index.hpp"

namespace devbox::config {
namespace {

using Sense = RuleIndex::Sense;

Verdict by_rule(Reason reason, const Rule& rule) {
  return {reason == Reason::allow_rule, reason, rule.text, rule.source};
}

bool is_web(const Access& access) {
  return access.protocol == Protocol::http || access.protocol == Protocol::https;
}

std::string_view path_of(const Access& access) {
  const std::string_view path = access.target.substr(0, access.target.find('?'));
  return path.empty() ? "/" : path;
}

/// The denial that `list` has for `access`. One denied reading of the path is enough.
std::optional<Verdict> find_denial(const RuleIndex& list, const Access& access) {
  const RuleIndex::Outlook outlook = list.look_up(access);
  if (outlook.match != nullptr) return by_rule(Reason::deny_rule, *outlook.match);
  if (!is_web(access) && outlook.partial != nullptr) {
    return by_rule(Reason::not_inspectable, *outlook.partial);
  }
  const std::string_view path = path_of(access);
  if (outlook.by_path == nullptr || path == "*") return std::nullopt;
  const auto denial_of = [&](std::string_view reading) {
    const Rule* rule = list.match_path(access, reading, true);
    return rule != nullptr ? std::optional(by_rule(Reason::deny_rule, *rule)) : std::nullopt;
  };
  if (is_plain_path(path)) return denial_of(path);
  const auto readings = path_readings(path, Stars::literal);
  if (!readings) return by_rule(Reason::ambiguous_path, *outlook.by_path);
  for (const std::string& reading : *readings) {
    if (const auto denial = denial_of(reading)) return denial;
  }
  return std::nullopt;
}

/// What the allow rules make of `access`. Every reading of the path needs one.
Verdict find_permission(const RuleIndex& list, const Access& access) {
  const RuleIndex::Outlook outlook = list.look_up(access);
  if (outlook.match != nullptr) return by_rule(Reason::allow_rule, *outlook.match);
  const Verdict none{false, Reason::no_rule, {}, {}, outlook.partial != nullptr};
  if (outlook.by_path == nullptr) return none;
  const std::string_view path = path_of(access);
  const bool plain = is_plain_path(path);
  const Rule* rule = plain ? list.match_path(access, path, true)
                           : list.match_path(access, spell_path(path, Stars::literal), true);
  if (rule == nullptr) return none;
  if (plain) return by_rule(Reason::allow_rule, *rule);
  const auto readings = path_readings(path, Stars::literal);
  const bool all = readings && std::ranges::all_of(*readings, [&](const std::string& reading) {
                     return list.match_path(access, reading, false) != nullptr;
                   });
  return by_rule(all ? Reason::allow_rule : Reason::ambiguous_path, *rule);
}

/// The paths that presets leave out of the hosts that they allow.
std::vector<Rule> preset_exceptions(const NetworkSettings& settings) {
  std::vector<Rule> rules;
  std::ranges::copy_if(settings.deny, std::back_inserter(rules),
                       [](const Rule& rule) { return rule.telemetry && rule.is_from_preset(); });
  return rules;
}

/// The allow rules that can lift `exceptions`: those for their hosts that are no preset's.
std::vector<Rule> rules_lifting(const std::vector<Rule>& exceptions,
                                const NetworkSettings& settings) {
  std::vector<Rule> rules;
  std::ranges::copy_if(settings.allow, std::back_inserter(rules), [&](const Rule& rule) {
    return !rule.is_from_preset() && std::ranges::any_of(exceptions, [&](const Rule& other) {
      return rule.covers(other.host);
    });
  });
  return rules;
}

/// As `find_denial`, for telemetry. An unclear path or a tunnel is not taken for that.
std::optional<Verdict> find_telemetry(const RuleIndex& list, const Access& access) {
  auto denial = find_denial(list, access);
  if (!denial || denial->reason != Reason::deny_rule) return std::nullopt;
  denial->reason = Reason::telemetry;
  return denial;
}

}  // namespace

struct NetworkPolicy::Index {
  explicit Index(std::shared_ptr<const NetworkSettings> shared) : settings(std::move(shared)) {
    if (settings->ceiling) ceiling.emplace(*settings->ceiling, Sense::allow);
  }

  Verdict evaluate_name(const Access& access) const {
    const Verdict verdict = evaluate_rules(access);
    const bool may_pass = verdict.allowed || verdict.reason == Reason::no_rule;
    if (!ceiling || !may_pass || access.protocol == Protocol::dns ||
        find_permission(*ceiling, access).allowed) {
      return verdict;
    }
    return {false, Reason::max_allow, {}, settings->ceiling_source};
  }

  Verdict evaluate_rules(const Access& access) const {
    if (mode < Mode::allow || access.protocol == Protocol::dns) {
      return {mode >= Mode::allow,   Reason::mode, {},
              settings->mode_source, false,        settings->highest_mode};
    }
    if (const auto denial = find_denial(deny, access)) return *denial;
    if (const auto excepted =
            exception_rules.empty() ? std::nullopt : find_telemetry(exceptions, access)) {
      const Verdict lifted = find_permission(lifting, access);
      return lifted.allowed ? lifted : *excepted;
    }
    const Verdict permission = find_permission(allow, access);
    if (permission.allowed) return permission;
    if (const Rule* rule = telemetry.look_up(access).match)
      return by_rule(Reason::telemetry, *rule);
    if (mode == Mode::all && access.protocol != Protocol::udp) {
      return {true, Reason::mode_all, {}, settings->mode_source};
    }
    // A rule with a path marks what an agent fetches unasked from a host that has other uses.
    return find_telemetry(telemetry, access).value_or(permission);
  }

  /// Whether an address that is not public may be dialled for `access`, which `named` evaluated.
  bool is_granted(const Access& access, const Verdict& named, const Address& address,
                  bool own) const {
    // Only the user lets an unknown name into a private range: learning and judges do not.
    const Unknown unknown = settings->unknown;
    if (!named.allowed && (unknown == Unknown::learn || unknown == Unknown::judge)) return false;
    if (std::ranges::any_of(settings->private_ranges,
                            [&](const auto& range) { return range.contains(address); })) {
      return true;
    }
    // A rule that spells out a LAN address is a grant, and so is the user's choice of a mirror.
    // This machine and its link need a range.
    const auto kind = special_kind(address);
    const auto is_mirror = [&](const Rule& rule) {
      const std::uint16_t usual = rule.scheme == Rule::Scheme::http ? 80 : 443;
      return rule.reaches_lan && rule.covers(access.host) &&
             rule.port.value_or(usual) == access.port;
    };
    return named.reason == Reason::allow_rule && !own &&
           (kind == "private" || kind == "carrier-grade NAT") &&
           (access.host.address() == address || std::ranges::any_of(settings->allow, is_mirror));
  }

  std::shared_ptr<const NetworkSettings> settings;
  Mode mode = settings->mode;
  RuleIndex allow{settings->allow, Sense::allow};
  RuleIndex deny{settings->deny, Sense::deny};
  RuleIndex telemetry{settings->deny, Sense::deny, true};
  std::vector<Rule> exception_rules = preset_exceptions(*settings);
  std::vector<Rule> lifting_rules = rules_lifting(exception_rules, *settings);
  RuleIndex exceptions{exception_rules, Sense::deny, true};
  RuleIndex lifting{lifting_rules, Sense::allow};
  std::optional<RuleIndex> ceiling;
};

NetworkPolicy::NetworkPolicy(NetworkSettings settings)
    : NetworkPolicy(std::make_shared<const NetworkSettings>(std::move(settings))) {}

NetworkPolicy::NetworkPolicy(std::shared_ptr<const NetworkSettings> settings)
    : index_(std::make_unique<Index>(std::move(settings))) {}

NetworkPolicy::~NetworkPolicy() = default;

const NetworkSettings& NetworkPolicy::settings() const { return *index_->settings; }

Verdict NetworkPolicy::evaluate(const Access& access) const {
  const Verdict named = index_->evaluate_name(access);
  const bool open = named.allowed || named.reason == Reason::no_rule;
  if (!open || access.protocol == Protocol::dns) return named;
  std::optional<Address> address = access.host.address();
  // RFC 6761, 6.3: these names are loopback whatever a resolver says.
  if (access.host.text() == "localhost" || access.host.text().ends_with(".localhost")) {
    address = Address::parse("127.0.0.1");
  }
  if (address && special_kind(*address) && !index_->is_granted(access, named, *address, false)) {
    return {false, Reason::private_address};
  }
  return named;
}

Verdict NetworkPolicy::evaluate_address(const Access& access, const Address& address,
                                        bool own) const {
  const Host host(address);
  const Access direct{access.protocol, host, access.port, access.method, access.target};
  if (const auto denial = find_denial(index_->deny, direct)) return *denial;
  Verdict named = index_->evaluate_name(access);
  if ((own || special_kind(address)) && !index_->is_granted(access, named, address, own)) {
    return {false, Reason::private_address};
  }
  // An answer to `unknown` has allowed the access, or its address would not be asked about.
  if (named.reason == Reason::no_rule) named.allowed = true;
  return named;
}

bool NetworkPolicy::admits_http(const Host& host, std::uint16_t port) const {
  const auto admits = [&](Protocol protocol) {
    const RuleIndex::Outlook outlook = index_->allow.look_up({protocol, host, port});
    return outlook.partial != nullptr ||
           (outlook.match != nullptr && outlook.match->scheme != Rule::Scheme::tcp);
  };
  return index_->mode >= Mode::allow && (admits(Protocol::https) || admits(Protocol::http));
}

}  // namespace devbox::config
