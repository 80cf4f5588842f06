#include "config/policy/network_policy.hpp"

#include <algorithm>

#include "config/policy/network_settings.hpp"
#include "config/policy/operation_rules.hpp"
#include "config/policy/rule_search.hpp"

namespace devbox::config {
namespace {

using Sense = RuleIndex::Sense;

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

/// One list of rules, with and without operations.
struct RuleList {
  RuleList(std::span<const Rule> rules, Sense sense)
      : plain(rules, sense), operations(rules, sense) {}

  std::optional<Verdict> denial(const Access& access) const {
    const auto verdict = find_denial(plain, access);
    return verdict || operations.empty() ? verdict : operations.find_denial(access);
  }

  Verdict permission(const Access& access) const {
    const Verdict verdict = find_permission(plain, access);
    if (verdict.allowed || operations.empty()) return verdict;
    return operations.find_permission(access).value_or(verdict);
  }

  RuleIndex plain;
  OperationRules operations;
};

}  // namespace

struct NetworkPolicy::Index {
  explicit Index(std::shared_ptr<const NetworkSettings> shared) : settings(std::move(shared)) {
    if (settings->ceiling) ceiling.emplace(*settings->ceiling, Sense::allow);
  }

  Verdict evaluate_name(const Access& access) const {
    const Verdict verdict = evaluate_rules(access);
    const bool may_pass = verdict.allowed || verdict.reason == Reason::no_rule;
    if (!ceiling || !may_pass || access.protocol == Protocol::dns) return verdict;
    const Verdict within = ceiling->permission(access);
    if (within.allowed) return verdict;
    if (within.reason == Reason::unreadable_operation) return within;
    return {.allowed = false,
            .reason = Reason::max_allow,
            .source = settings->ceiling_source,
            .operation = within.operation};
  }

  Verdict evaluate_rules(const Access& access) const {
    if (mode < Mode::allow || access.protocol == Protocol::dns) {
      return {mode >= Mode::allow,   Reason::mode, {},
              settings->mode_source, false,        settings->highest_mode};
    }
    if (const auto denial = deny.denial(access)) return *denial;
    if (const auto excepted =
            exception_rules.empty() ? std::nullopt : find_telemetry(exceptions, access)) {
      const Verdict lifted = find_permission(lifting, access);
      return lifted.allowed ? lifted : *excepted;
    }
    const Verdict permission = allow.permission(access);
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
  RuleList allow{settings->allow, Sense::allow};
  RuleList deny{settings->deny, Sense::deny};
  RuleIndex telemetry{settings->deny, Sense::deny, true};
  std::vector<Rule> exception_rules = preset_exceptions(*settings);
  std::vector<Rule> lifting_rules = rules_lifting(exception_rules, *settings);
  RuleIndex exceptions{exception_rules, Sense::deny, true};
  RuleIndex lifting{lifting_rules, Sense::allow};
  std::optional<RuleList> ceiling;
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
  const Access direct{access.protocol, host,          access.port,
                      access.method,   access.target, access.operations};
  if (const auto denial = index_->deny.denial(direct)) return *denial;
  Verdict named = index_->evaluate_name(access);
  if ((own || special_kind(address)) && !index_->is_granted(access, named, address, own)) {
    return {false, Reason::private_address};
  }
  // An answer to `unknown` has allowed the access, or its address would not be asked about.
  if (named.reason == Reason::no_rule) named.allowed = true;
  return named;
}

ApiSet NetworkPolicy::apis_at(const Access& access) const {
  ApiSet apis;
  index_->deny.operations.add_apis(access, apis);
  index_->allow.operations.add_apis(access, apis);
  if (index_->ceiling) index_->ceiling->operations.add_apis(access, apis);
  return apis;
}

bool NetworkPolicy::admits_http(const Host& host, std::uint16_t port) const {
  const auto admits = [&](Protocol protocol) {
    const RuleIndex::Outlook outlook = index_->allow.plain.look_up({protocol, host, port});
    return outlook.partial != nullptr ||
           (outlook.match != nullptr && outlook.match->scheme != Rule::Scheme::tcp);
  };
  return index_->mode >= Mode::allow && (admits(Protocol::https) || admits(Protocol::http));
}

}  // namespace devbox::config
