#include "runtime/approvals/live_policy.hpp"

#include <algorithm>
#include <set>

#include "config/trust/trust.hpp"
#include "sys/digest.hpp"
#include "sys/error.hpp"

namespace devbox::runtime {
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

// The loader decides, as it does for a flag. Only the difference counts, so files that have changed
// meanwhile have no say.
void LivePolicy::narrow(config::NetworkSettings& settings) const try {
  const auto is_added_operation = [](const config::Rule& rule) {
    return !rule.operations.empty() && rule.source.starts_with(source);
  };
  if (std::ranges::none_of(settings.allow, is_added_operation)) return;
  config::Request request = plan_.request;
  const auto before = config::load_settings(plan_.locations, request).network.allow;
  for (const auto& [list, rule] : added_) {
    if (list == config::List::allow) request.overrides.allow.push_back(rule);
  }
  std::set<std::pair<std::string, std::string>> gone;
  for (const config::Rule& rule : before) gone.emplace(rule.text, rule.source);
  const auto after = config::load_settings(plan_.locations, request).network.allow;
  for (const config::Rule& rule : after) gone.erase({rule.text, rule.source});
  std::erase_if(settings.allow,
                [&](const config::Rule& rule) { return gone.contains({rule.text, rule.source}); });
} catch (const sys::Error&) {
  return;  // Whoever added the rule hears of the wider one that stays.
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
  narrow(loaded);
  digest_ = digest;
  const config::NetworkSettings& launched = plan_.settings.network;
  loaded.unknown = launched.unknown;
  if (loaded.mode >= launched.mode) {
    loaded.mode = launched.mode;
    loaded.mode_source = launched.mode_source;
  }
  current_ = std::make_shared<config::NetworkPolicy>(std::move(loaded));
}

void LivePolicy::remove(config::List list, std::span<const std::string> rules) {
  std::erase_if(added_, [&](const auto& added) {
    return added.first == list && std::ranges::count(rules, added.second) > 0;
  });
  reload(false);
}

void LivePolicy::add(config::List list, std::span<const std::string> rules) {
  config::NetworkSettings changed = current_->settings();
  for (const std::string& rule : rules) add_rule(changed, list, rule, source, plan_.locations);
  for (const std::string& rule : rules) added_.emplace_back(list, rule);
  narrow(changed);
  current_ = std::make_shared<config::NetworkPolicy>(std::move(changed));
}

}  // namespace devbox::runtime
