#pragma once

#include <functional>
#include <string>

#include "config/policy/log_settings.hpp"
#include "config/policy/network_settings.hpp"

struct ssl_ctx_st;

namespace devbox::audit {

/// All that it takes to reach one collector.
struct ShipSettings {
  config::Collector collector;
  std::map<std::string, std::string> headers;
  config::UpstreamSettings upstream;
  /// Makes a TLS context verify its peers.
  std::function<void(ssl_ctx_st&)> trust;
  /// The same roots as a PEM bundle.
  std::function<std::string_view()> roots;
};

}  // namespace devbox::audit
