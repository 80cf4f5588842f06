#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "config/policy/collector.hpp"

namespace devbox::config {

struct LogSettings {
  /// Retention, for each project.
  std::uint64_t keep_days = 90;
  std::uint64_t keep_bytes = 1ULL << 30;
  std::uint64_t max_run_bytes = 1ULL << 29;

  bool capture_headers = false;
  std::uint64_t capture_body_bytes = 0;

  std::optional<Collector> syslog;
  std::optional<Collector> otlp;
  std::map<std::string, std::string> otlp_headers;
  bool require_shipping = false;
};

}  // namespace devbox::config
