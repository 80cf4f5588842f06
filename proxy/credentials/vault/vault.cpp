#include "proxy/credentials/vault/vault.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace devbox::proxy::credentials {
namespace {

/// A rule without a port stands for every port, but for a tunnel only for those of the web: ssh to
/// a host that takes a token is another matter.
bool covers(const config::Rule& rule, const Destination& destination) {
  const bool web = destination.protocol != config::Protocol::tcp || destination.port == 443 ||
                   destination.port == 80;
  return rule.covers(destination.host) && (rule.port ? *rule.port == destination.port : web);
}

bool covers(const std::vector<config::Rule>& rules, const Destination& destination) {
  return std::any_of(rules.begin(), rules.end(),
                     [&](const config::Rule& rule) { return covers(rule, destination); });
}

void append(std::vector<config::Rule>& rules, const std::vector<config::Rule>& more) {
  rules.insert(rules.end(), more.begin(), more.end());
}

bool is_managed(const StoredLogin& login) { return login.known() || login.settings().adopt; }

}  // namespace

Vault::Vault(std::string seed, std::vector<config::Rule> model_hosts,
             const std::vector<config::Secret>& declared)
    : stand_ins_(std::move(seed)), model_hosts_(std::move(model_hosts)) {
  for (const config::Secret& secret : declared) {
    if (!secret.pin) append(unpinned_hosts_, secret.hosts);
    if (secret.pin && covers_model_host(secret.hosts)) append(agent_hosts_, secret.hosts);
  }
}

bool Vault::covers_model_host(const std::vector<config::Rule>& hosts) const {
  return std::ranges::any_of(hosts, [&](const config::Rule& rule) {
    return is_model_host({config::Protocol::https, rule.host, 443});
  });
}

// A profile allows all of its providers, and each takes uploads from any account.
bool Vault::is_closed(const Destination& destination) const {
  if (!covers(agent_hosts_, destination) || covers(unpinned_hosts_, destination)) return false;
  const auto pins_key = [&](const Bound& bound) {
    return bound.secret.pin && covers_model_host(bound.secret.hosts);
  };
  const auto pins_login = [](const StoredLogin& login) {
    return login.settings().pin && login.known();
  };
  return std::ranges::any_of(secrets_, pins_key) || std::ranges::any_of(logins_, pins_login);
}

std::string Vault::bind(const config::Secret& secret, std::string value) {
  std::string stand_in = stand_ins_.for_value(value);
  watchlist_.add(secret.name, value, stand_in);
  // A gateway that the user has added to the hosts of an agent's key is its API as well.
  if (covers_model_host(secret.hosts)) append(model_hosts_, secret.hosts);
  secrets_.push_back({secret, std::move(value), stand_in});
  return stand_in;
}

StoredLogin& Vault::add_login(const config::Login& login, LoginStore& store) {
  StoredLogin& added = logins_.emplace_back(login, store, stand_ins_, watchlist_);
  added.tokens();
  if (login.pin) append(agent_hosts_, login.hosts);
  return added;
}

bool Vault::idle() const {
  return secrets_.empty() && watchlist_.empty() && registries_.empty() &&
         std::none_of(logins_.begin(), logins_.end(), is_managed);
}

std::vector<Binding> Vault::bindings(const Destination& destination) {
  std::vector<Binding> found;
  for (const auto& [secret, value, stand_in] : secrets_) {
    if (!covers(secret.hosts, destination)) continue;
    found.push_back({secret.name, secret.header, stand_in, value, secret.pin});
  }
  for (StoredLogin& login : logins_) {
    const config::Login& settings = login.settings();
    if (!is_managed(login) || !covers(settings.hosts, destination)) continue;
    const std::string& access = login.tokens().access;
    if (!login.known()) continue;
    found.push_back({login.name(), settings.header, login.mark(), access, settings.pin});
  }
  if (found.empty() && is_closed(destination)) {
    if (unissued_mark_.empty()) unissued_mark_ = stand_ins_.mark("no login");
    found.push_back(
        {"those that the agent started with", "Authorization", unissued_mark_, {}, true});
  }
  return found;
}

bool Vault::is_model_host(const Destination& destination) const {
  return covers(model_hosts_, destination);
}

StoredLogin* Vault::login_for_token_request(const Destination& destination, const Head& request) {
  if (destination.protocol != config::Protocol::https || request.method != "POST") return nullptr;
  const std::string_view path =
      std::string_view(request.target).substr(0, request.target.find('?'));
  for (StoredLogin& login : logins_) {
    for (const config::Rule& url : login.settings().token_urls) {
      if (is_managed(login) && url.path == path && covers(url, destination)) return &login;
    }
  }
  return nullptr;
}

std::optional<Failure> Vault::check_destination(const Destination& destination) {
  if (auto failure = watchlist_.check_name(destination.host.text())) return failure;
  if (destination.protocol != config::Protocol::tcp) return std::nullopt;
  for (const Binding& binding : bindings(destination)) {
    if (!binding.pin) continue;
    return Failure{
        403, "foreign_credential",
        fmt::format("a tunnel would hide whether {} is the credential in use", binding.name),
        "use HTTPS with no tcp:// rule, or set \"pin\": false for this host's entry under "
        "\"secrets\""};
  }
  return std::nullopt;
}

}  // namespace devbox::proxy::credentials
