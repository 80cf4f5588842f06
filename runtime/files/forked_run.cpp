#include "runtime/files/forked_run.hpp"

#include <fmt/core.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>

#include <algorithm>

#include "config/limits.hpp"
#include "sandbox/files/home.hpp"
#include "sandbox/files/layout.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "workspace/fork/changes.hpp"
#include "workspace/fork/overlay.hpp"
#include "workspace/git/repository.hpp"

namespace devbox::runtime {
namespace {

using namespace workspace::fork;
using sandbox::FilePlan;
using sandbox::head_divider;
using sandbox::HomeEntry;
using sandbox::Mount;
using sys::Path;

Fork claim(const ForkRequest& request, const config::Locations& locations) {
  config::make_project_state(locations);
  return Fork::claim_or_create(locations.project_state, request.name.value_or(""));
}

/// The plan was made from the host's files, and an earlier run may have left links in their place.
void check_mounts(const FilePlan& plan, const std::vector<Layer>& layers) {
  for (const Mount& mount : plan.mounts) {
    if (mount.kind == Mount::Kind::link) continue;
    for (const Layer& layer : layers) {
      for (const Path* path : {&mount.source, &mount.target}) {
        if (!sys::is_within(*path, layer.host)) continue;
        const sys::ResolvedPath route = sys::ResolvedPath::of(*path);
        if (route.mode != 0 && route.links.empty()) continue;
        throw sys::Error(fmt::format("cannot mount {}: in the fork it is {}", path->native(),
                                     route.links.empty() ? "missing" : "reached through a link"),
                         "leave that path out, or use another fork");
      }
    }
  }
}

/// The plan has no bind for a directory that the bind around it shows anyway, but that bind may be
/// one of the view, which lacks the overlay.
void bind_itself(FilePlan& plan, const Path& directory) {
  std::vector<Mount>& mounts = plan.mounts;
  if (std::ranges::count(mounts, directory, &Mount::target) > 0) return;
  const auto next = std::ranges::find_if(mounts, [&](const Mount& mount) {
    return mount.kind == Mount::Kind::seal || sys::is_within(mount.target, directory);
  });
  const bool writable = plan.workspace.is_writable(directory);
  mounts.insert(next,
                {writable ? Mount::Kind::writable : Mount::Kind::read_only, directory, directory});
}

/// The home's entries, with what the fork has appended to a file in place of what the home has.
std::vector<HomeEntry> with_own_tails(const FilePlan& plan) {
  const Subtree home(plan.home);
  std::vector<HomeEntry> entries = plan.home_entries;
  for (HomeEntry& entry : entries) {
    const std::size_t head = entry.content.find(head_divider);
    if (entry.kind != HomeEntry::Kind::file || head == std::string::npos) continue;
    const std::string own =
        home.content(entry.path, home.at(entry.path), config::limits::config_bytes).value_or("");
    if (const std::size_t tail = own.find(head_divider); tail != std::string::npos) {
      entry.content.replace(head, std::string::npos, own, tail);
    }
  }
  return entries;
}

/// Notes the content that the fork's changes start from. Returns how many changes there are.
std::size_t settle(const Layer& layer) {
  Comparison comparison(layer);
  std::uint64_t read = 0;
  // What the fork copied and left alone is no change, but reads as one once the host edits it.
  for (const std::string& path : comparison.copies)
    comparison.base.add_digest(comparison.host, path);
  for (const Change& change : comparison.changes) {
    if (!change.is_deletion() || read > config::limits::fork_digest_bytes) continue;
    read += comparison.base.add_digest(comparison.host, change.path);
  }
  if (!comparison.copies.empty() || read > 0) comparison.base.save();
  return comparison.changes.size();
}

}  // namespace

ForkedRun::ForkedRun(const ForkRequest& request, const config::Locations& locations)
    : request_(request), locations_(locations), fork_(claim(request, locations)) {
  is_new_ = fork_.layers().empty();
}

ForkedRun::~ForkedRun() {
  const auto is_empty = [](const Layer& layer) {
    std::error_code error;
    return std::filesystem::is_empty(layer.upper(), error);
  };
  if (!is_new_ || !std::all_of(layers_.begin(), layers_.end(), is_empty)) return;
  try {
    fork_.remove();
  } catch (const sys::Error&) {
    return;  // An empty fork is harmless, and the failure that ended the run matters more.
  }
}

void ForkedRun::add_layers(const FilePlan& plan) {
  std::vector<std::pair<Path, Layer::Kind>> wanted{{plan.home, Layer::Kind::home}};
  for (const Path& path : plan.records) wanted.emplace_back(path, Layer::Kind::records);
  if (holds_project()) {
    wanted.emplace_back(locations_.project, Layer::Kind::project);
    const auto repository = workspace::git::find_repository(locations_.project);
    if (repository && sys::is_within_any(repository->common, plan.writable)) {
      wanted.emplace_back(repository->common, Layer::Kind::repository);
    }
  }
  // A directory sorts before those in it, which its overlay covers too.
  std::sort(wanted.begin(), wanted.end());
  for (const auto& [path, kind] : wanted) {
    if (!layers_.empty() && sys::is_within(path, layers_.back().host)) continue;
    layers_.push_back(fork_.layer_for(kind, path));
  }
}

void ForkedRun::adapt(FilePlan& plan) {
  add_layers(plan);
  // What the fork holds of an agent's records, `apply` judges.
  std::erase_if(plan.workspace.grants, [](const workspace::Grant& grant) { return grant.records; });
  if (!holds_project()) return;
  // A mask that is only a mount would not keep an overlay from copying the file below it.
  plan.workspace.direct = false;
  for (const Layer& layer : layers_) {
    if (!layer.is_project()) continue;
    bind_itself(plan, layer.host);
    plan.workspace.grants.push_back({layer.host});
    plan.workspace.overlaid.push_back(layer.host);
  }
  for (workspace::Grant& grant : plan.workspace.grants)
    grant.writable = grant.writable && !covers(grant.path);
}

bool ForkedRun::covers(const Path& path) const {
  return std::ranges::any_of(layers_,
                             [&](const Layer& layer) { return sys::is_within(path, layer.host); });
}

void ForkedRun::mount(const FilePlan& plan, const sys::Descriptor& mount_namespace,
                      const std::function<Path(const Path&)>& view_of) {
  user_namespace_.reset(sys::checked(::ioctl(mount_namespace.get(), NS_GET_USERNS),
                                     "cannot find the run's user namespace"));
  const auto lower = [&](const Layer& layer) {
    return layer.is_project() ? view_of(layer.host) : layer.host;
  };
  within(user_namespace_.get(), {mount_namespace.get()}, [&] {
    for (const Layer& layer : layers_) {
      Base base(layer.base());
      base.renew(Subtree(layer.host), Subtree(layer.upper()));
      base.save();
    }
    mount_overlays(mount_namespace.get(), layers_, lower, request_.cleanup && is_new_);
    // What devbox keeps in the home is in place below the overlay, but the fork may hide it.
    const sandbox::PrivateHome merged(plan.home, with_own_tails(plan));
    check_mounts(plan, layers_);
    return std::string();
  });
}

std::string ForkedRun::conclude() {
  const bool unnamed = std::exchange(is_new_, false) && request_.name.value_or("").empty();
  const auto settle_all = [&] {
    std::size_t changes = 0;
    for (const Layer& layer : fork_.layers()) changes += settle(layer);
    return std::to_string(changes);
  };
  const std::string count = request_.cleanup ? "" : within(user_namespace_.get(), {}, settle_all);
  if (request_.cleanup || (unnamed && count == "0")) {
    fork_.remove();
    return {};
  }
  return fmt::format(
      "the fork {0} holds {1} change{2}: review with `devbox fork diff {0}`, "
      "resume with --fork={0}",
      fork_.name(), count, count == "1" ? "" : "s");
}

std::string ForkedRun::finish() {
  try {
    return conclude();
  } catch (const sys::Error& error) {
    return fmt::format("the fork {}: {}", fork_.name(), error.what());
  }
}

}  // namespace devbox::runtime
