#include "runtime/files/run_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "sandbox/files/downloads.hpp"
#include "sys/resolved_path.hpp"
#include "workspace/gate/listing.hpp"
#include "workspace/gate/upgrade.hpp"
#include "workspace/git/old_objects.hpp"
#include "workspace/undo/losses.hpp"

namespace devbox::runtime {
namespace {

using sandbox::Mount;
using sys::Path;

void append(std::vector<std::string>& lines, std::vector<std::string> more) {
  std::ranges::move(more, std::back_inserter(lines));
}

}  // namespace

RunFiles::RunFiles(sandbox::FilePlan& files, const std::string& run, const ForkRequest& fork,
                   sandbox::Helper& helper, const std::function<void()>& scrub,
                   std::function<void()> on_loss)
    : files_(files), started_(workspace::time_now()), feed_(files.workspace.locations) {
  workspace::Plan& plan = files.workspace;
  plan.run = run;
  for (const Path& directory : files.records) sys::make_private_directories(directory);
  mount_namespace_ = helper.mount_namespace();
  notices_ = finish_killed_runs(files, mount_namespace_.get());
  append(notices_, workspace::upgrade_state(plan, files.writable));
  if (fork.wanted()) fork_.emplace(fork, plan.locations).adapt(files);
  memory_.emplace(files.records);

  if (plan.direct) {
    direct_.emplace(files, mount_namespace_.get(), feed_);
  } else {
    view_.emplace(plan, workspace::local_services(plan, files.writable, nullptr),
                  mount_namespace_.get(), feed_, scrub, std::move(on_loss));
    bind_view();
  }
}

void RunFiles::bind_view() {
  const workspace::Plan& plan = files_.workspace;
  std::vector<Mount>& mounts = files_.mounts;
  for (Mount& mount : mounts) {
    const bool binds = mount.kind == Mount::Kind::read_only || mount.kind == Mount::Kind::writable;
    // A store that is granted by its own name is the host's, and a fork's overlay lies on the view.
    if (binds && plan.grant_of(mount.source) != nullptr &&
        !sys::is_within_any(mount.source, plan.stores) &&
        std::ranges::count(files_.special_files, mount.source, &Mount::source) == 0 &&
        !(fork_ && fork_->covers(mount.source))) {
      mount.source = view_->source_of(mount.source);
    }
  }
  // The plan leaves out a bind of what the bind around it has anyway.
  for (const Mount& special : files_.special_files) {
    if (std::ranges::count(mounts, special.target, &Mount::target) == 0)
      mounts.insert(std::ranges::find(mounts, Mount::Kind::seal, &Mount::kind), special);
  }
}

void RunFiles::prepare_home() {
  sandbox::prepare_downloads(files_);
  home_.emplace(files_.home, files_.home_entries);
  if (!fork_) return;
  explain_failure_of([&] {
    fork_->mount(files_, mount_namespace_,
                 [&](const Path& path) { return view_->source_of(path); });
  });
}

std::vector<Path> RunFiles::bound_paths() const {
  std::vector<Path> paths;
  for (const Mount& mount : files_.mounts) {
    if (mount.kind == Mount::Kind::writable && !(view_ && view_->holds(mount.source)))
      paths.push_back(mount.source);
  }
  if (!fork_) return paths;
  for (const auto& layer : fork_->layers()) paths.push_back(layer.directory);
  return paths;
}

void RunFiles::start() {
  if (view_) view_->start();
}

void RunFiles::explain_failure_of(const std::function<void()>& step) try {
  step();
} catch (const sys::Error&) {
  if (view_) view_->throw_if_dead();
  throw;
}

void RunFiles::enter(const Path& root) {
  if (direct_) direct_->begin();
  const config::Locations& locations = files_.workspace.locations;
  const Path above = locations.project.parent_path();
  // What lands in the private home lasts, and `PrivateHome` names it.
  if (files_.open_surroundings && !sys::is_within(above, locations.real_home))
    above_project_ = sys::open_at(AT_FDCWD, root / above.relative_path(), O_RDONLY | O_DIRECTORY,
                                  sys::Links::follow);
}

void RunFiles::follow(ViewProcess::Record record) {
  if (view_) view_->follow(std::move(record));
}

void RunFiles::feed_leak_guard(LeakGuardFeed::Watch watch, LeakGuardFeed::Notify notify) {
  if (view_) view_->announce_to(notify);
  feed_.connect(std::move(watch), std::move(notify));
}

void RunFiles::catch_up() {
  if (view_) view_->catch_up();
}

void RunFiles::visit_tracked_files(const std::function<void(std::string_view)>& visit) const {
  namespace git = workspace::git;
  const auto repository = git::find_repository(files_.workspace.locations.project);
  if (!repository || !repository->owns_work_tree) return;
  // The sandbox may have put any name and any content into the index.
  git::AddedObjects added(files_.workspace.locations);
  const git::OldObjects committed(*repository, started_, &added);
  std::vector<std::string> modified;
  for (const auto& [name, id] :
       git::tracked_files(*repository, files_.writable).value_or(git::Tracked())) {
    const Path path = (repository->work_tree / name).lexically_normal();
    const auto file = sys::is_within(path, repository->work_tree)
                          ? workspace::Snapshot::of(path, config::limits::masked_file_bytes)
                          : workspace::Snapshot();
    if (file.whole && committed.has_blob(file.content)) {
      visit(file.content);
    } else if (file.whole) {
      modified.push_back(id);
    }
  }
  for (const auto& [id, content] : git::read_blobs(*repository, files_.writable, modified)) {
    if (committed.has_blob(content)) visit(content);
  }
}

std::vector<std::string> RunFiles::names_beside_project() const {
  const Path above = files_.workspace.locations.project.parent_path();
  std::vector<std::string> names;
  if (!above_project_) return names;
  workspace::for_each_entry(above_project_.get(), [&](const workspace::DirectoryEntry& entry) {
    const auto is_below = [&](const Mount& mount) {
      return sys::is_within(mount.target, above / entry.name);
    };
    if (!entry.name.starts_with('.') && std::ranges::none_of(files_.mounts, is_below))
      names.emplace_back(entry.name);
  });
  std::ranges::sort(names);
  return names;
}

void RunFiles::end_view() {
  if (!view_) return;
  view_summary_ = std::async(std::launch::deferred, &ViewProcess::finish, &*view_);
  view_summary_.wait();
}

RunFiles::Outcome RunFiles::finish() {
  const config::Locations& locations = files_.workspace.locations;
  feed_.disconnect();
  Outcome outcome;
  try {
    const workspace::Summary summary = view_ ? view_summary_.get() : direct_->finish();
    outcome.lines = summary.lines(locations);
    outcome.held = summary.held;
    outcome.held.insert(outcome.held.end(), summary.held_in_dependencies.begin(),
                        summary.held_in_dependencies.end());
    std::string hint = view_ ? summary.stand_in_line(locations, "read")
                             : direct_->masks().stand_in_line(locations, "had");
    if (!hint.empty()) outcome.hints.push_back(std::move(hint));
  } catch (const sys::Error& error) {
    outcome.loss =
        view_ ? fmt::format("the run ends because {}", error.what())
              : fmt::format(
                    "the project is not swept: {}; once that is mended, run devbox here again",
                    error.what());
  }
  append(outcome.lines, workspace::undo::conclude_run(files_.workspace));
  append(outcome.lines, memory_->changes(locations));
  if (const auto names = names_beside_project(); !names.empty()) {
    outcome.lines.push_back(fmt::format("written to the sandbox's own {}, and gone with it: {}",
                                        locations.project.parent_path().native(),
                                        workspace::short_list(names)));
  }
  if (const auto names = home_->finish(); !names.empty()) {
    outcome.lines.push_back(fmt::format("written to the sandbox's own home, not yours: {} (in {})",
                                        workspace::short_list(names), files_.home.native()));
  }
  if (std::string notice = fork_ ? fork_->finish() : ""; !notice.empty())
    outcome.lines.push_back(std::move(notice));
  return outcome;
}

void RunFiles::stop() {
  feed_.disconnect();
  if (view_) view_->stop();
}

}  // namespace devbox::runtime
