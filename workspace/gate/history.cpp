#include "workspace/gate/history.hpp"

#include <algorithm>
#include <cctype>
#include <memory>

#include "workspace/gate/snapshot.hpp"

namespace devbox::workspace {
namespace {

using sys::Path;

/// Bounds on the search for a value among committed files. What lies past them stays masked.
constexpr std::size_t searched_files = 2000;
constexpr std::size_t searched_file_bytes = 128 << 10;
constexpr std::size_t searched_bytes = 8 << 20;
constexpr std::size_t kept_repositories = 64;

std::string stamp_of_index(const git::Repository& repository) {
  return repository.directory.native() + Snapshot::glance(repository.directory / "index").stamp();
}

bool has_word(std::string_view text, std::string_view word) {
  const auto joins = [&](std::size_t at) {
    return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
  };
  for (auto at = text.find(word); at != text.npos; at = text.find(word, at + 1)) {
    if (!joins(at - 1) && !joins(at + word.size())) return true;
  }
  return false;
}

/// The repository among whose objects `path` lies, with no work tree.
std::optional<git::Repository> store_around(const Path& path) {
  for (Path at = path; at.has_relative_path(); at = at.parent_path()) {
    if (at.filename() == "objects") return git::Repository{{}, at.parent_path(), at.parent_path()};
  }
  return std::nullopt;
}

}  // namespace

std::optional<git::Repository> History::repository_of(const Path& path) const {
  for (Path at = path.parent_path(); plan_.grant_of(at) != nullptr; at = at.parent_path()) {
    if (!Snapshot::glance(at / ".git").exists()) continue;
    auto repository = granted_repository(plan_, at);
    // A `.git` file must not get the sandbox the committed content of a hidden repository.
    const bool hidden = repository && (rules_.classify(repository->directory).hidden ||
                                       rules_.classify(repository->common / "objects").hidden);
    return hidden ? std::nullopt : repository;
  }
  return std::nullopt;
}

const git::Tracked* History::tracked(const git::Repository& repository) {
  if (indexes_.size() > kept_repositories) indexes_.clear();
  Index& index = indexes_[repository.work_tree];
  if (std::string stamp = stamp_of_index(repository); stamp != index.stamp)
    index = {std::move(stamp), services_.tracked_files(repository.work_tree)};
  return index.files ? &*index.files : nullptr;
}

std::optional<std::string> History::tracked_id(const Path& path) {
  const auto repository = repository_of(path);
  if (!repository) return "";
  const git::Tracked* files = tracked(*repository);
  if (files == nullptr) return std::nullopt;
  const auto found = files->find(path.lexically_relative(repository->work_tree));
  return found == files->end() ? "" : found->second;
}

std::optional<bool> History::find_below(const Path& directory) {
  const auto repository = repository_of(directory);
  const git::Tracked* files = repository ? tracked(*repository) : nullptr;
  if (files == nullptr || files->empty()) return std::nullopt;
  const std::string start = directory.lexically_relative(repository->work_tree).native() + '/';
  const auto next = files->lower_bound(start);
  return next != files->end() && next->first.starts_with(start);
}

std::optional<std::string> History::blob(const Path& path, const std::string& id) const {
  const auto repository = repository_of(path);
  return repository ? services_.blob(repository->work_tree, id) : std::nullopt;
}

std::string History::index_stamp(const Path& path) const {
  const auto repository = repository_of(path);
  return repository ? stamp_of_index(*repository) : "";
}

bool History::test_old_objects(const Path& path, const ObjectTest& test) {
  return std::ranges::any_of(
      std::array{path, plan_.locations.project / ".git"}, [&](const Path& place) {
        const auto repository = repository_of(place);
        if (!repository) return false;
        const auto kept = objects_.find(repository->common);
        return kept != objects_.end() ? test(kept->second)
                                      : test(git::OldObjects(*repository, launch_, &added_));
      });
}

bool History::held_before(const Path& path, std::string_view content) {
  return test_old_objects(path, [&](const auto& objects) { return objects.has_blob(content); });
}

bool History::stored_before(const Path& path, std::string_view content) {
  return test_old_objects(path, [&](const auto& objects) { return objects.stores_blob(content); });
}

void History::remember_objects(const Path& path) {
  const auto has_it = [&](const auto& kept) { return sys::is_within(path, kept.first); };
  if (objects_.size() >= kept_repositories || std::ranges::any_of(objects_, has_it)) return;
  if (const auto store = store_around(path))
    objects_.try_emplace(store->common, *store, launch_, &added_).first->second.note_loose();
}

bool History::test_present_objects(const Path& path, bool lists_loose, const ObjectTest& test) {
  const auto test_store = [&](const git::Repository& store) {
    git::OldObjects present(store, std::chrono::nanoseconds::max(), &added_);
    if (lists_loose) present.note_loose();
    const auto kept = objects_.find(store.common);
    return test(present) || (kept != objects_.end() && test(kept->second));
  };
  const auto store = store_around(path);
  if (store && test_store(*store)) return true;
  const Path marker = plan_.locations.project / ".git";
  if (store && store->common == marker) return false;
  // A clone of the project takes nothing from it.
  const auto project = repository_of(marker);
  return project && (!store || store->common != project->common) && test_store(*project);
}

// What a repository has already is its own, or has been recorded.
void History::note_arrival(const Path& path, int index) {
  const std::string name = path.filename();
  if (index >= 0 && git::is_index_name(name)) return note_index(path, index);
  const auto key = git::key_of_loose(name);
  const auto stores = [&](const git::OldObjects& objects) { return objects.stores_loose(path); };
  if (key && !test_present_objects(path, false, stores)) added_.add({*key});
}

void History::note_index(const Path& path, int index) {
  std::vector<git::ObjectKey> keys;
  git::PackIndex(index).for_each([&](const git::ObjectKey& key) { keys.push_back(key); });
  if (keys.empty()) return;
  git::sort_keys(keys);
  std::vector<bool> known(keys.size());
  test_present_objects(path, true, [&](const git::OldObjects& objects) {
    objects.for_each([&](const git::ObjectKey& key) {
      const auto found = std::ranges::lower_bound(keys, key);
      if (found != keys.end() && *found == key) known[found - keys.begin()] = true;
    });
    return false;
  });
  std::vector<git::ObjectKey> gained;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (!known[i]) gained.push_back(keys[i]);
  }
  added_.add(gained);
}

std::vector<std::string> History::read_tracked_texts(const git::Repository& repository) {
  const git::Tracked* files = tracked(repository);
  if (files == nullptr) return {};
  std::multimap<std::ptrdiff_t, const std::string*> by_depth;
  for (const auto& [name, id] : *files) by_depth.emplace(std::ranges::count(name, '/'), &name);
  std::vector<std::string> texts;
  std::size_t bytes = 0;
  for (const auto& [depth, name] : by_depth) {
    if (texts.size() == searched_files || bytes > searched_bytes) break;
    const Path path = (repository.work_tree / *name).lexically_normal();
    if (!sys::is_within(path, repository.work_tree)) continue;
    Snapshot file = Snapshot::of(path, searched_file_bytes);
    bytes += texts.emplace_back(file.whole ? std::move(file.content) : "").size();
  }
  return texts;
}

std::function<bool(std::string_view)> History::committed_values(const Path& path) {
  const auto repository = repository_of(path);
  if (!repository) return [](std::string_view) { return false; };
  const auto texts = std::make_shared<std::optional<std::vector<std::string>>>();
  return [this, path, repository, texts](std::string_view value) {
    if (!*texts) *texts = read_tracked_texts(*repository);
    // The sandbox may have put any name into the index, and any content into the file.
    return std::ranges::any_of(**texts, [&](const std::string& text) {
      return has_word(text, value) && held_before(path, text);
    });
  };
}

}  // namespace devbox::workspace
