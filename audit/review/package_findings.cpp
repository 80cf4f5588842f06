#include "audit/review/package_findings.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace devbox::audit {
namespace {

constexpr std::size_t most_packages = 1000;
constexpr std::size_t shown_packages = 12;

std::string name_in(const std::string& package) {
  return package.substr(0, package.find('@', package.find(':') + 2));
}

}  // namespace

bool is_age_refusal(const Record& record) {
  return !record.allowed &&
         (record.reason == reasons::package_too_new || record.reason == reasons::package_undated);
}

bool is_package_refusal(const Record& record) {
  return is_age_refusal(record) || record.reason == reasons::package_denied ||
         record.reason == reasons::package_unknown;
}

std::string remedy_for_age(std::string_view reason, std::string_view package) {
  std::string text = fmt::format("To take it anyway, add {} to packages.allow_new", package);
  if (reason != reasons::package_undated) return text;
  return text + fmt::format(R"(. If the registry has no dates at all, put "allow_new": ["{}:*"] )"
                            R"(under "packages" in .devbox.json, and run devbox trust)",
                            package.substr(0, package.find(':')));
}

void PackageFindings::add(const Record& record) {
  if (is_package_refusal(record)) {
    // The client answers a 401 with its login.
    if (refusals_.size() == most_packages || record.status == 401) return;
    std::string text = "refused: " + (record.detail.empty() ? record.reason : record.detail);
    if (is_age_refusal(record)) text += ". " + remedy_for_age(record.reason, record.operation);
    refusals_[record.operation] = std::move(text);
  } else if (record.reason == reasons::versions_withheld) {
    if (withheld_.size() < most_packages)
      withheld_[record.operation] = {record.detail, false, ++turns_};
  } else if (record.allowed && !record.operation.empty()) {
    const auto found = withheld_.find(name_in(record.operation));
    if (found != withheld_.end() && found->first != record.operation) found->second.resolved = true;
  }
}

std::vector<std::string> PackageFindings::lines() const {
  // A pin that cannot be met ends an install, so its package is among the last, and unresolved.
  std::vector<Withheld> sorted;
  sorted.reserve(withheld_.size());
  for (const auto& [name, withheld] : withheld_) sorted.push_back(withheld);
  std::ranges::sort(sorted, std::greater(),
                    [](const Withheld& each) { return std::pair(!each.resolved, each.turn); });
  std::string versions;
  for (std::size_t at = 0; at < std::min(sorted.size(), shown_packages); ++at)
    versions += (at == 0 ? "" : "; ") + sorted[at].versions;
  if (sorted.size() > shown_packages)
    versions += fmt::format("; more in devbox logs --reason {}", reasons::versions_withheld);

  std::vector<std::string> lines;
  if (!sorted.empty()) {
    lines.push_back(fmt::format(
        "left out as younger than packages.min_age: {}. To take one, add it to packages.allow_new",
        versions));
  }
  for (const auto& [package, text] : refusals_) lines.push_back(text);
  return lines;
}

}  // namespace devbox::audit
