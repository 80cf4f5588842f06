#include "runtime/files/forked_run.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/nsfs.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cstdio>

#include "config/limits.hpp"
#include "runtime/files/fork_git.hpp"
#include "sandbox/files/home.hpp"
#include "sandbox/files/layout.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/tree.hpp"
#include "workspace/fork/changes.hpp"
#include "workspace/fork/git_state.hpp"
#include "workspace/fork/overlay.hpp"
#include "workspace/fork/shared_settings.hpp"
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

/// Has the home's overlay show copies of the user's settings, in place of their read-only mounts.
void copy_settings(FilePlan& plan, const Layer& home) {
  const Path& real_home = plan.workspace.locations.real_home;
  const auto path_of = [&](const Mount& mount) {
    return mount.target.lexically_relative(real_home).native();
  };
  SharedSettings wanted;
  for (const Mount& mount : plan.mounts) {
    const auto is_inside = [&](const Mount& other) {
      return &other != &mount && sys::is_within(other.target, mount.target);
    };
    // A copy would lack what another mount or the view hides.
    if (mount.kind == Mount::Kind::read_only && std::ranges::count(plan.shared, mount.target) > 0 &&
        std::ranges::count(plan.home_entries, Path(path_of(mount)), &HomeEntry::path) > 0 &&
        plan.workspace.grant_of(mount.source) == nullptr &&
        std::ranges::none_of(plan.mounts, is_inside))
      wanted.emplace(path_of(mount), mount.source);
  }
  const SharedSettings copied = copy_shared_settings(home, std::move(wanted));
  std::erase_if(plan.mounts, [&](const Mount& mount) { return copied.contains(path_of(mount)); });
  std::erase_if(plan.home_entries,
                [&](const HomeEntry& entry) { return copied.contains(entry.path); });
}

bool is_empty(const Layer& layer) {
  std::error_code error;
  return std::filesystem::is_empty(layer.upper(), error);
}

/// Notes the content that the fork's changes start from.
void settle(Comparison& comparison) {
  std::uint64_t read = 0;
  // What the fork copied and left alone is no change, but reads as one once the host edits it.
  for (const std::string& path : comparison.copies)
    comparison.base.add_digest(comparison.host, path);
  for (const Change& change : comparison.changes) {
    if (!change.is_deletion() || read > config::limits::fork_digest_bytes) continue;
    read += comparison.base.add_digest(comparison.host, change.path);
  }
  if (!comparison.copies.empty() || read > 0) comparison.base.save();
}

/// Returns how many changes the fork holds. If none is to the project, the next run starts from the
/// host's commit of that time.
std::size_t settle(const Fork& fork) {
  std::size_t changes = 0;
  bool changes_project = false;
  for (Comparison& comparison : compare(fork)) {
    if (comparison.layer.kind != Layer::Kind::shared) settle(comparison);
    changes += comparison.changes.size();
    changes_project |= comparison.layer.is_project() && !comparison.changes.empty();
  }
  for (const Layer& layer : fork.layers()) {
    if (changes_project || !layer.is_project()) continue;
    // Half of it would read as changes.
    const Path old = layer.directory / "old";
    sys::remove_tree(old);
    sys::make_private_directories(old);
    if (::renameat2(AT_FDCWD, layer.upper().c_str(), AT_FDCWD, old.c_str(), RENAME_EXCHANGE) == 0)
      sys::remove_tree(old);
  }
  return changes;
}

}  // namespace

ForkedRun::ForkedRun(const ForkRequest& request, const config::Locations& locations)
    : request_(request), locations_(locations), fork_(claim(request, locations)) {
  is_new_ = fork_.layers().empty();
}

ForkedRun::~ForkedRun() {
  if (!is_new_ || !std::all_of(layers_.begin(), layers_.end(), is_empty)) return;
  try {
    fork_.remove();
  } catch (const sys::Error&) {
    return;  // An empty fork is harmless, and the failure that ended the run matters more.
  }
}

void ForkedRun::add_layers(const FilePlan& plan) {
  std::vector<std::pair<Path, Layer::Kind>> wanted{{plan.home, Layer::Kind::home}};
  if (!plan.downloads.empty()) wanted.emplace_back(plan.downloads, Layer::Kind::home);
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
  const auto home = std::ranges::find(layers_, plan.home, &Layer::host);
  if (home != layers_.end()) copy_settings(plan, *home);
  if (!holds_project()) return;
  let_git_move_directories(plan);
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
    const bool begins = std::ranges::all_of(
        layers_, [](const Layer& layer) { return !layer.is_project() || is_empty(layer); });
    const workspace::Rules rules(plan.workspace);
    for (const Layer& layer : layers_) {
      Base base(layer.base());
      base.renew(Subtree(layer.host), Subtree(layer.upper()));
      base.save();
      if (begins && layer.is_project()) pin_git_state(layer, base, locations_.project, rules);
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
  const auto settle_all = [&] { return std::to_string(settle(fork_)); };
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
