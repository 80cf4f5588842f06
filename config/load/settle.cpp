#include "config/load/settle.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <unordered_set>

#include "config/load/base_urls.hpp"
#include "config/load/known_registries.hpp"
#include "config/policy/host_ports.hpp"
#include "config/policy/operation_rules.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

/// The value of the first of these variables that has one.
std::string variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && !sys::trim(value).empty()) return std::string(sys::trim(value));
  }
  return {};
}

void settle_upstream(Draft& draft) {
  UpstreamSettings& upstream = draft.network.upstream;
  if (draft.upstream_url) {
    upstream.url = upstream.http_url = sys::trim(*draft.upstream_url);
  } else {
    upstream.url = variable({"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"});
    upstream.http_url = variable({"http_proxy", "HTTP_PROXY"});
    if (upstream.http_url.empty()) upstream.http_url = upstream.url;
  }
  std::string direct = variable({"no_proxy", "NO_PROXY"});
  std::ranges::replace(direct, ' ', ',');
  for (const std::string_view host : sys::split(direct, ',')) {
    if (!host.empty()) upstream.no_proxy.emplace_back(host);
  }
}

void settle_mode(Draft& draft, const Locations& locations) {
  NetworkSettings& network = draft.network;
  const std::string& organisation = locations.organisation_policy.native();
  network.mode = draft.effective_mode();
  const bool serves = network.mode == Mode::loopback || (draft.serves && !draft.chosen_mode);
  if (serves && !draft.publish_chosen) network.publish_auto = true;
  const bool lowered = network.mode > network.highest_mode;
  if (lowered) {
    draft.notes.push_back(fmt::format("{} lowers the network mode from {} to {}", organisation,
                                      name(network.mode), name(network.highest_mode)));
    network.mode = network.highest_mode;
    network.mode_source = organisation;
  }
  if (network.highest_mode < Mode::allow) {
    const std::string ceiling =
        fmt::format("max_mode {} in {}", name(network.highest_mode), organisation);
    const std::string chosen = network.mode_source.empty() ? "default" : network.mode_source;
    network.mode_source = lowered ? ceiling : chosen + ", within " + ceiling;
  }
  if (network.has_egress() && network.unknown == Unknown::learn &&
      network.highest_mode < Mode::all) {
    draft.notes.push_back(organisation +
                          " rules out learning, which reaches as far as the mode all");
    network.unknown = Unknown::deny;
  }
  if (network.mode == Mode::deny) {
    network.host_ports.clear();
    network.publish.clear();
    network.publish_auto = false;
  }
}

void note_idle_flags(Draft& draft, const Overrides& flags) {
  const NetworkSettings& network = draft.network;
  const auto note = [&](std::string_view flag, bool given, Mode needed) {
    if (!given || network.mode >= needed) return;
    std::string text = fmt::format("{} has no effect in the mode {} ({})", flag, name(network.mode),
                                   network.mode_source);
    if (needed <= network.highest_mode)
      text += fmt::format(": it needs --network {}", name(needed));
    draft.notes.push_back(std::move(text));
  };
  note("--allow", !flags.allow.empty(), Mode::allow);
  note("--host-port", !flags.host_ports.empty(), Mode::loopback);
  note("--publish", !flags.publish.empty(), Mode::loopback);
}

/// The sandbox's localhost is its own, so a rule for it never comes into play.
void note_loopback_rules(Draft& draft) {
  for (const Rule& rule : draft.network.allow) {
    if (std::string note = note_on_loopback(rule, draft.network); !note.empty())
      draft.notes.push_back(fmt::format("{} ({})", note, rule.source));
  }
}

/// `--with github` opens all of GitHub's API only for a policy that names none of its operations.
void settle_operations(Draft& draft) {
  std::vector<Rule>& allow = draft.network.allow;
  const auto whole_api = std::ranges::find_if(allow, [](const Rule& rule) {
    return rule.source.starts_with("--with github") && !rule.is_from_preset();
  });
  if (whole_api != allow.end() && is_narrowed(*whole_api, Api::graphql, allow))
    allow.erase(whole_api);
  std::ranges::move(notes_on_wider_rules(allow), std::back_inserter(draft.notes));
}

/// Datagrams pass the firewall, and not the proxy that counts.
void note_uncounted_rules(Draft& draft) {
  for (const SentLimit& limit : draft.sent_limits) {
    for (const Rule& rule : draft.network.allow) {
      if (rule.scheme != Rule::Scheme::udp || !limit.covers(rule.host, *rule.port)) continue;
      draft.notes.push_back(fmt::format("limits.sent ({}) does not count what goes to {} ({})",
                                        limit.source, rule.text, rule.source));
    }
  }
}

void check_secret(const Secret& secret) {
  const auto fail = [&](std::string_view fault, std::string remedy) {
    throw sys::Error(fmt::format("{}: the secret {} {}", secret.source, secret.name, fault),
                     std::move(remedy));
  };
  if (secret.hosts.empty()) fail("has no hosts", R"(list where it may be sent under "hosts")");
  if (!secret.signs_aws && !secret.aws_services.empty())
    fail(R"(has "services", but signs nothing)", R"(add "sign": "aws")");
  const bool has_header = secret.header != "Authorization";
  if (has_header && secret.is_parameter())
    fail("goes into a header or into a parameter, not both", "make an entry for each");
  if (!secret.signs_aws) return;
  if (has_header || secret.is_parameter())
    fail("signs requests, and so is never sent", R"(remove "header", "query" and "form")");
  if (!secret.name.ends_with("SECRET_ACCESS_KEY")) {
    fail("is not named like an AWS secret key",
         R"(name it AWS_SECRET_ACCESS_KEY, and take the value from another variable with "env")");
  }
}

template <typename Item>
void drop_repeats(std::vector<Item>& items) {
  std::unordered_set<Item> seen;
  std::erase_if(items, [&](const Item& item) { return !seen.insert(item).second; });
}

}  // namespace

Settings settle(Draft draft, const Locations& locations, const Overrides& flags) {
  settle_mode(draft, locations);
  settle_upstream(draft);
  draft.env.may_pass = std::ranges::count(draft.forbidden, "env") == 0;
  note_idle_flags(draft, flags);
  note_loopback_rules(draft);
  settle_operations(draft);
  note_uncounted_rules(draft);
  note_closed_base_urls(draft);
  drop_repeats(draft.network.host_ports);
  drop_repeats(draft.network.publish);
  if (draft.network.has_egress())
    std::ranges::move(add_known_registries(draft.packages, locations),
                      std::back_inserter(draft.notes));
  drop_repeats(draft.notes);
  if (draft.network.unknown == Unknown::judge && draft.network.judge_command.empty()) {
    throw sys::Error(R"("network.unknown" is "judge", but no judge is set)",
                     "set \"network.judge\" in " + display_path(locations.user_config, locations));
  }
  for (const Secret& secret : draft.secrets) check_secret(secret);
  return std::move(static_cast<Settings&>(draft));
}

}  // namespace devbox::config
