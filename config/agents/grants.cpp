#include "config/agents/grants.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "config/agents/tree.hpp"
#include "config/policy/operation_rules.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

void append(Json& list, std::string text) {
  list.items.push_back({Json::Kind::string, std::move(text)});
}

std::string variable_name(std::string name) {
  for (char& c : name) {
    const auto byte = static_cast<unsigned char>(c);
    c = std::isalnum(byte) != 0 ? static_cast<char>(std::toupper(byte)) : '_';
  }
  return name;
}

}  // namespace

std::optional<Endpoint> Endpoint::at(std::string_view url) try {
  url = sys::trim(url.substr(0, url.find_first_of("?#")));
  Rule rule = Rule::parse(url);
  const bool web = rule.scheme == Rule::Scheme::https || rule.scheme == Rule::Scheme::http;
  if (!web || rule.subdomains || !rule.methods.empty()) return std::nullopt;
  return Endpoint{std::move(rule)};
} catch (const sys::Error&) {
  return std::nullopt;
}

bool Endpoint::is_local() const {
  const Host& host = rule.host;
  return host.text() == "localhost" || host.text() == "0.0.0.0" ||
         (host.address() && special_kind(*host.address()) == "loopback");
}

std::string Endpoint::site() const { return fmt::format("{}:{}", rule.host.url_text(), port()); }

Json& AgentGrants::list(std::initializer_list<std::string_view> path) {
  Json* at = &layer_;
  for (const auto name : std::span(path).first(path.size() - 1))
    at = &ensure_member(*at, name, Json::Kind::object);
  return ensure_member(*at, *std::prev(path.end()), Json::Kind::array);
}

void AgentGrants::allow(std::string rule) { append(list({"network", "allow"}), std::move(rule)); }

void AgentGrants::allow(const Endpoint& endpoint) {
  if (endpoint.is_local()) return;
  Rule below = endpoint.rule;
  below.path += below.path.ends_with('/') ? "**" : "/**";
  allow(below.canonical());
}

void AgentGrants::allow_server(const Endpoint& endpoint) {
  if (!is_narrowed(endpoint.rule, Api::mcp, settings_.network.allow)) allow(endpoint);
}

std::optional<Obstacle> AgentGrants::closed_port(const Endpoint& endpoint) const {
  if (!endpoint.is_local() || std::ranges::count(settings_.network.host_ports, endpoint.port()) > 0)
    return std::nullopt;
  return Obstacle{fmt::format("the host's port {} is closed", endpoint.port()),
                  fmt::format("run with --host-port {}", endpoint.port())};
}

void AgentGrants::add_model_api(const Endpoint& endpoint, const std::string& usual) {
  allow(endpoint);
  append(list({"model_hosts"}), endpoint.site());
  if (endpoint.is_local() || !endpoint.is_secure()) return;
  const auto rebind = [&](const char* table, const auto& credentials) {
    const auto is_usual = [&](const Rule& rule) { return rule.host.text() == usual; };
    for (const auto& credential : credentials) {
      if (std::ranges::any_of(credential.hosts, is_usual))
        append(list({table, credential.name, "hosts"}), endpoint.site());
    }
  };
  rebind("secrets", settings_.secrets);
  rebind("logins", settings_.logins);
}

std::string AgentGrants::bind(Secret secret, const Endpoint& endpoint) {
  secret.name = variable_name(secret.name);
  while (std::ranges::count(sources_, secret.name, &Secret::name) > 0) secret.name += '_';
  append(list({"secrets", secret.name, "hosts"}), endpoint.site());
  Json& entry = *find_member(*find_member(layer_, "secrets"), secret.name);
  ensure_member(entry, "optional", Json::Kind::boolean).text = "true";
  // The user's own entry of that name knows better.
  if (std::ranges::count(settings_.secrets, secret.name, &Secret::name) == 0)
    ensure_member(entry, "header", Json::Kind::string).text = secret.header;
  return sources_.emplace_back(std::move(secret)).name;
}

bool AgentGrants::supply(const std::string& name, const std::string& value,
                         const std::string& found_in) {
  const auto given = std::ranges::find(sources_, name, &Secret::name);
  if (given != sources_.end()) return given->found_value == value;
  sources_.push_back({.name = name, .found_value = value, .found_in = found_in});
  return true;
}

void AgentGrants::pass(const std::string& variable) {
  if (!settings_.env.set.contains(variable)) append(list({"env", "pass"}), variable);
}

Document AgentGrants::take_layer(const std::string& name) {
  return Document(name, std::exchange(layer_, {Json::Kind::object}));
}

void AgentGrants::add_sources(std::vector<Secret>& secrets) const {
  for (const Secret& source : sources_) {
    const auto secret = std::ranges::find(secrets, source.name, &Secret::name);
    if (secret == secrets.end() || !secret->from_env.empty() || !secret->from_file.empty() ||
        !secret->from_command.empty()) {
      continue;
    }
    secret->from_env = source.from_env;
    secret->from_file = source.from_file;
    secret->from_command = source.from_command;
    secret->found_value = source.found_value;
    secret->found_in = source.found_in;
  }
}

}  // namespace devbox::config
