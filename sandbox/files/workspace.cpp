#include "sandbox/files/workspace.hpp"

#include <fmt/core.h>

#include "sandbox/git/contents.hpp"
#include "sandbox/guard/report.hpp"
#include "sandbox/guard/snapshot.hpp"

namespace devbox::sandbox {
namespace {

PrivateHome prepare_directories(const FilePlan& plan) {
  for (const sys::Path& directory : plan.records) sys::make_private_directories(directory);
  return {plan.home, plan.home_entries};
}

}  // namespace

Workspace::Workspace(const FilePlan& plan)
    : plan_(plan), started_(time_now()), home_(prepare_directories(plan)), warden_(plan) {}

std::vector<std::string> Workspace::guard(pid_t inside, const Warden::Listen& listen) {
  return warden_.install(inside, listen);
}

void Workspace::visit_tracked_files(const std::function<void(std::string_view)>& visit) const {
  const auto repository = git::find_repository(plan_.guards.locations.project);
  if (!repository || !repository->owns_work_tree) return;
  // The sandbox may have put any name and any content into the index.
  const git::OldObjects committed(*repository, started_);
  const git::Index index(*repository, plan_.writable);
  std::vector<std::string> modified;
  for (std::string& name : index.names()) {
    const sys::Path path = (repository->work_tree / name).lexically_normal();
    const Snapshot file =
        sys::is_within(path, repository->work_tree) ? Snapshot::of(path) : Snapshot();
    if (file.whole && committed.has_blob(file.content)) {
      visit(file.content);
    } else if (file.whole) {
      modified.push_back(std::move(name));
    }
  }
  for (const auto& [name, content] : index.contents(modified)) {
    if (committed.has_blob(content)) visit(content);
  }
}

std::vector<std::string> Workspace::finish() {
  std::vector<std::string> notices = warden_.finish();
  if (const auto names = home_.finish(); !names.empty()) {
    notices.push_back(fmt::format("written to the sandbox's own home, not yours: {} (in {})",
                                  Report::list(names), plan_.home.native()));
  }
  return notices;
}

}  // namespace devbox::sandbox
