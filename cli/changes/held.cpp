#include "cli/changes/held.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sys/error.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::cli {

const char* HeldReview::Item::kind() const {
  return !proposal.after().exists() ? "removed" : proposal.before().exists() ? "changed" : "added";
}

HeldReview::HeldReview(config::Locations locations, ChangeFilter filter)
    : locations_(std::move(locations)),
      filter_(std::move(filter)),
      seen_(locations_.project_state) {
  for (const std::string& profile : workspace::HeldChanges::profiles(locations_.project_state)) {
    if (filter_.profile.empty() || filter_.profile == profile) add(profile);
  }
}

void HeldReview::add(const std::string& profile) {
  if (workspace::HeldChanges(locations_.project_state, profile).all().empty()) return;
  const runtime::ReviewPlan& review = plans_.emplace_back(locations_, profile);
  workspace::Gate& gate = gates_.emplace_back(review.plan, review.services, workspace::time_now());
  const auto changes = gate.held().all();
  for (auto at = changes.rbegin(); at != changes.rend(); ++at) {
    const auto& [path, change] = *at;
    if ((!filter_.paths.empty() && !sys::is_within_any(path, filter_.paths)) ||
        (!change.run.starts_with(filter_.run) && !change.run.ends_with(filter_.run)))
      continue;
    // Only its entries tell a bare repository.
    if (path.filename().native().starts_with("config")) gate.survey().visit(path.parent_path());
    workspace::Proposal proposal(gate, change);
    if (proposal.is_settled()) {
      gate.held().drop(path);
    } else {
      items_.push_back({workspace::short_name(path, locations_), profile, gate,
                        review.services.stand_in, std::move(proposal)});
    }
  }
}

std::string HeldReview::patch(const Item& item, const workspace::Differ& differ) {
  workspace::Snapshot before = item.proposal.before();
  workspace::Snapshot after = item.proposal.after();
  if (before.is_directory()) return {};
  if (before.whole) before.size = before.content.size();
  after.size = after.content.size();
  return differ.text(item.name, before, after, workspace::Differ::Binary::shown);
}

void HeldReview::mark_seen() {
  for (workspace::Gate& gate : gates_) {
    for (const auto& [path, change] : gate.held().all())
      seen_.note_unseen(gate.plan().profile, change);
  }
  for (const Item& item : items_) seen_.note(item.profile, item.proposal.change());
}

std::vector<std::string> HeldReview::accept(Item& item) {
  if (seen_.has_changed(item.profile, item.proposal.change()))
    throw sys::Error("the sandbox has written it since the last diff", "see: devbox changes diff");
  if (item.proposal.is_conflict() && std::ranges::count(filter_.paths, item.path()) == 0)
    throw sys::Error("you have changed it since", "to replace your version, name the file");
  const sys::Path copy = item.proposal.accept(item.stand_in);
  seen_.forget(item.profile, item.proposal.change());
  std::vector<std::string> lines;
  if (!copy.empty())
    lines.push_back(fmt::format("your earlier {} is kept as {}", item.name, copy.native()));
  if (item.path().filename() == config::project_file_name)
    lines.emplace_back("to put its grants in force: devbox trust");
  return lines;
}

void HeldReview::drop(Item& item) {
  item.gate.held().drop(item.path());
  seen_.forget(item.profile, item.proposal.change());
}

}  // namespace devbox::cli
