#include "cli/review/live_policy.hpp"

namespace devbox::cli {
namespace {

constexpr const char* source = "added while this run was live";

}  // namespace

void LivePolicy::reload() {
  config::NetworkSettings loaded = config::load_settings(plan_.locations, plan_.request).network;
  for (const auto& [list, rule] : added_) add_rule(loaded, list, rule, source, plan_.locations);
  const config::NetworkSettings& launched = plan_.settings.network;
  settings_.allow = std::move(loaded.allow);
  settings_.deny = std::move(loaded.deny);
  settings_.private_ranges = std::move(loaded.private_ranges);
  const config::NetworkSettings& lower = loaded.mode < launched.mode ? loaded : launched;
  settings_.mode = lower.mode;
  settings_.mode_source = lower.mode_source;
}

void LivePolicy::add(config::List list, const std::string& rule) {
  add_rule(settings_, list, rule, source, plan_.locations);
  added_.emplace_back(list, rule);
}

}  // namespace devbox::cli
