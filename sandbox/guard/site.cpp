#include "sandbox/guard/site.hpp"

#include "sandbox/guard/snapshot.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox {

using sys::Path;

Site::Site(const FilePlan& file_plan) : files(file_plan), started(time_now()) {}

Path Site::root_of(const Path& path) const {
  const Path* outermost = nullptr;
  for (const Path& root : plan.masked) {
    if (!sys::is_within(path, root)) continue;
    if (outermost == nullptr || sys::is_within(*outermost, root)) outermost = &root;
  }
  return outermost == nullptr ? Path() : *outermost;
}

bool Site::is_writable(const Path& path) const { return sys::is_within_any(path, plan.writable); }

std::optional<git::Repository> Site::repository_of(const Path& path) const {
  for (Path at = path.parent_path(); sys::is_within_any(at, plan.masked); at = at.parent_path()) {
    auto repository = git::find_repository(at);
    if (!repository) continue;
    const bool visible = sys::is_within_any(repository->directory, plan.masked) &&
                         sys::is_within_any(repository->common, plan.masked);
    // A `.git` file must not get the sandbox the committed content of a hidden repository.
    const bool hidden = hide.covers(repository->directory, root_of(repository->directory));
    return visible && !hidden ? repository : std::nullopt;
  }
  return std::nullopt;
}

std::optional<Path> Site::unseen_marker(const Path& linked) const {
  const auto text = git::read_plain(linked / "gitdir");
  if (!text) return std::nullopt;
  Path marker = git::pointer_target(*text, linked);
  return root_of(marker).empty() ? std::optional(std::move(marker)) : std::nullopt;
}

bool Site::has_unseen_work_tree(const Path& linked) const {
  const auto marker = unseen_marker(linked);
  const auto repository = marker ? git::find_repository(marker->parent_path()) : std::nullopt;
  return repository && repository->directory == linked;
}

const git::Index* Site::index_of(const Path& path) {
  const auto repository = repository_of(path);
  if (!repository) return nullptr;
  return &indexes.try_emplace(repository->work_tree, *repository, files.writable).first->second;
}

bool Site::is_tracked(const Path& path) {
  const git::Index* index = index_of(path);
  return index != nullptr && index->tracks(path.lexically_relative(index->work_tree()));
}

bool Site::is_index_locked(const Path& path) const {
  const auto repository = repository_of(path);
  return repository && Snapshot::glance(repository->directory / "index.lock").exists();
}

std::map<const git::Index*, std::vector<std::string>> Site::by_index(
    const std::vector<Path>& paths) {
  std::map<const git::Index*, std::vector<std::string>> names;
  for (const Path& path : paths) {
    const git::Index* index = index_of(path);
    if (index != nullptr) names[index].push_back(path.lexically_relative(index->work_tree()));
  }
  return names;
}

std::map<Path, std::string> Site::committed(const std::vector<Path>& paths) {
  std::map<Path, std::string> contents;
  for (const auto& [index, names] : by_index(paths)) {
    for (auto& [name, content] : index->contents(names)) {
      const Path path = index->work_tree() / name;
      std::string file = Snapshot::of(path).content;
      contents[path] = std::move(git::without_crlf(file) == content ? file : content);
    }
  }
  return contents;
}

void Site::note_old_objects() {
  if (old_objects || plan.writable.empty()) return;
  const auto repository = repository_of(plan.locations.project / ".git");
  if (repository) old_objects.emplace(*repository, started).note_loose();
}

}  // namespace devbox::sandbox
