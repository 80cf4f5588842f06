#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/policy/rule.hpp"

namespace devbox::config {

/// In order of reach.
enum class Mode { deny, loopback, allow, all };

/// What becomes of a request that no rule names.
enum class Unknown { deny, ask, learn, judge };

std::string_view name(Mode mode);
std::string_view name(Unknown unknown);

/// The company proxy through which devbox reaches origins. The loader fills what the config leaves
/// open from the host's `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.
struct UpstreamSettings {
  std::string url;       ///< For TLS and tunnels. May hold credentials. Empty is direct.
  std::string http_url;  ///< For plain HTTP.
  std::vector<std::string> no_proxy;
  std::vector<std::string> ca_files;  ///< Absolute. Trusted for origins, with or without a proxy.
};

struct NetworkSettings {
  bool has_egress() const { return mode >= Mode::allow; }

  Mode mode = Mode::deny;
  std::string mode_source;        ///< Where the mode was set; empty for the default.
  Mode highest_mode = Mode::all;  ///< The organisation's, which no flag or rule lifts.
  /// The organisation's, if it has one: what these rules do not allow, nothing does.
  std::optional<std::vector<Rule>> ceiling;
  std::string ceiling_source;
  std::vector<Rule> allow;
  std::vector<Rule> deny;
  std::vector<AddressRange> private_ranges;

  /// These three are empty or false in mode `deny`.
  std::vector<std::uint16_t> host_ports;
  std::vector<std::uint16_t> publish;
  bool publish_auto = false;
  /// Published while something listens there, for a browser to finish a login.
  std::vector<std::uint16_t> login_ports;

  Unknown unknown = Unknown::deny;
  std::vector<std::string> judge_command;
  std::chrono::seconds ask_time{60};  ///< How long a question or the judge may take.
  UpstreamSettings upstream;
};

}  // namespace devbox::config
