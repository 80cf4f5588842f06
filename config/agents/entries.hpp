#pragma once

#include "config/agents/grants.hpp"
#include "config/agents/setup.hpp"

namespace devbox::config {

/// One file of an agent's settings, while it is being read.
struct SettingsFile {
  std::string name;  ///< For people.
  std::string agent;
  sys::Path base;  ///< Its directory, inside.
  /// A sandbox can write it, so it opens nothing.
  bool exposed = false;
  /// It is a flag's own value, which the agent gets as it was typed.
  bool as_typed = false;
};

/// Follows the entries of an agent's settings that name a program or a server: a hook, an MCP
/// server, a model provider. The agents spell these much alike.
class EntryReader {
 public:
  enum class Role { hook, server, provider };

  struct Outcome {
    std::optional<Obstacle> obstacle;
    bool keep = true;  ///< False if the entry still holds a credential.
    std::string how;   ///< If it is settled by now that it comes along.
  };

  /// The arguments must outlive it.
  EntryReader(const SettingsFile& file, const Locations& locations, AgentGrants& grants,
              AgentSetup& setup)
      : file_(file), locations_(locations), grants_(grants), setup_(setup) {}

  /// Opens the way to the entry's server, and puts marks for stand-ins in place of its tokens.
  Outcome read(Json& entry, Role role, const std::string& what, bool guards);
  /// For a URL that moves the agent's own API away from the host `usual`.
  Outcome read_gateway(const std::string& url, const std::string& usual);
  /// For one of the variables that the settings give to all that the agent starts.
  Outcome read_variable(Json& variable);

 private:
  Outcome read_program(Json& entry, Role role, const std::string& what, bool guards);
  Outcome read_remote(Json& entry, std::string& url, Role role);
  std::optional<Obstacle> bind_headers(Json& entry, const Endpoint& endpoint, Role role);
  std::optional<Obstacle> bind_variable(Json& variable, const std::optional<Endpoint>& endpoint);
  std::optional<Obstacle> bind_value(std::string& value, Secret secret, const Endpoint& endpoint);
  std::optional<Obstacle> bind_named(std::string& variable, Secret secret,
                                     const Endpoint& endpoint);
  std::optional<Obstacle> cannot_bind(const Secret& secret, const Endpoint& endpoint) const;
  bool has_login(const std::string& url) const;
  Obstacle unbound(const std::string& variable) const;
  void pass_plain_variables(std::string& text);

  const SettingsFile& file_;
  const Locations& locations_;
  AgentGrants& grants_;
  AgentSetup& setup_;
  std::string secret_prefix_;
};

}  // namespace devbox::config
