#include "cli/review/live_policy.hpp"

#include "config/trust.hpp"
#include "sys/digest.hpp"
#include "sys/error.hpp"

namespace devbox::cli {
namespace {

constexpr const char* source = "added while this run was live";

}  // namespace

LivePolicy::LivePolicy(const RunPlan& plan) : plan_(plan) {
  // The launch passes over a file of another user, which may not even be readable.
  try {
    digest_ = sys::sha256_hex(config::read_own_policy(plan.locations));
  } catch (const sys::Error&) {
    digest_ = "unreadable";
  }
}

config::NetworkSettings& LivePolicy::change() {
  return changed_ ? *changed_ : changed_.emplace(plan_.settings.network);
}

void LivePolicy::reload(bool reviewed) {
  const sys::Descriptor lock = config::lock_edits(plan_.locations);
  const config::ProjectFile file(plan_.locations, plan_.locations.project_file(),
                                 config::read_own_policy(plan_.locations));
  const std::string digest = sys::sha256_hex(file.document().source());
  if (!reviewed && digest != digest_ && !file.is_trusted()) {
    throw sys::Error(file.document().name() + " was changed or removed; review it: devbox trust");
  }
  config::NetworkSettings loaded = config::load_settings(plan_.locations, plan_.request).network;
  for (const auto& [list, rule] : added_) add_rule(loaded, list, rule, source, plan_.locations);
  digest_ = digest;
  const config::NetworkSettings& launched = plan_.settings.network;
  config::NetworkSettings& current = change();
  current.allow = std::move(loaded.allow);
  current.deny = std::move(loaded.deny);
  current.private_ranges = std::move(loaded.private_ranges);
  const config::NetworkSettings& lower = loaded.mode < launched.mode ? loaded : launched;
  current.mode = lower.mode;
  current.mode_source = lower.mode_source;
}

void LivePolicy::add(config::List list, const std::string& rule) {
  add_rule(change(), list, rule, source, plan_.locations);
  added_.emplace_back(list, rule);
}

}  // namespace devbox::cli
