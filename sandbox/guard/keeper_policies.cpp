// How the keeper sees to it that a `.devbox.json` which git replaces weakens no later run.

#include <utility>

#include "sandbox/guard/keeper.hpp"
#include "sys/error.hpp"

namespace devbox::sandbox {

config::Loss review_policy(const config::Locations& locations, const Ledgers& ledgers,
                           const sys::Path& path) {
  return config::review_restrictions(
      locations, path, [&] { return ledgers.any_other(path, [](const Ledger&) { return true; }); });
}

void Keeper::record_policies() {
  for (const auto& [path, kept] : ledger_.files) {
    const Snapshot& file = kept.accepted;
    if (!(kept.loose || ledger_.nested) || !is_policy(path) || !file.is_file() || !file.whole ||
        !site_.is_writable(path) || policies_[path].contains(file.content)) {
      continue;
    }
    config::record_restrictions(site_.plan.locations, path, file.content);
    policies_[path].insert(file.content);
  }
}

void Keeper::release_new_policies() {
  for (const sys::Path& path : std::exchange(new_policies_, {})) {
    // `record_policies` has just taken up those that the sandbox can change.
    if (!policies_.contains(path)) review_policy(site_.plan.locations, ledgers_, path);
  }
}

void Keeper::report_policies() {
  for (const auto& [path, kept] : ledger_.files) {
    if (!is_policy(path)) continue;
    try {
      const config::Loss loss = review_policy(site_.plan.locations, ledgers_, path);
      if (policies_.contains(path) && !loss.restrictions.empty() &&
          Snapshot::glance(path.parent_path()).exists())
        site_.report.add("policies", path, loss.notice(site_.plan.locations));
    } catch (const sys::Error& error) {
      site_.report.add("failures", path, error.what());
    }
  }
}

}  // namespace devbox::sandbox
