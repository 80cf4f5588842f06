#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/json.hpp"
#include "config/policy/settings.hpp"

namespace devbox::config {

/// Why a piece of the user's settings cannot come along, and what they can do.
struct Obstacle {
  std::string why;
  std::string fix;
};

/// A URL that the user's settings name, and the credentials that they give for it.
struct Endpoint {
  /// Nothing unless `url` is http:// or https://, without a user. A query is passed over.
  static std::optional<Endpoint> at(std::string_view url);

  bool is_local() const;
  bool is_secure() const { return rule.scheme == Rule::Scheme::https; }
  std::uint16_t port() const { return rule.port.value_or(is_secure() ? 443 : 80); }
  /// "HOST:PORT".
  std::string site() const;

  Rule rule;
};

/// What the user's settings of their agents add to the policy.
class AgentGrants {
 public:
  explicit AgentGrants(const Settings& settings) : settings_(settings) {}

  /// A rule or a preset.
  void allow(std::string rule);
  /// Allows the URL and all below it. One on the host's loopback needs the user's own word.
  void allow(const Endpoint& endpoint);
  /// The same for an MCP server, unless the policy names its tools.
  void allow_server(const Endpoint& endpoint);
  std::optional<Obstacle> closed_port(const Endpoint& endpoint) const;
  /// Makes `endpoint` an API of the agent's. If it stands in for the host `usual`, it gets the
  /// credentials that are bound there.
  void add_model_api(const Endpoint& endpoint, const std::string& usual);
  /// Binds the value of `secret` to `endpoint`, under its name or one like it, which it returns.
  std::string bind(Secret secret, const Endpoint& endpoint);
  /// Gives a value to the secret of this name that the policy has. False if it has another.
  bool supply(const std::string& name, const std::string& value, const std::string& found_in);
  void pass(const std::string& variable);

  /// The layer for all that was added since the last call.
  Document take_layer(const std::string& name);
  /// Once the layers are merged, puts in what no layer can say: where the values are.
  void add_sources(std::vector<Secret>& secrets) const;

  const Settings& settings() const { return settings_; }

 private:
  Json& list(std::initializer_list<std::string_view> path);

  const Settings& settings_;
  Json layer_{Json::Kind::object};
  std::vector<Secret> sources_;
};

}  // namespace devbox::config
