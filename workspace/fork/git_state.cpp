#include "workspace/fork/git_state.hpp"

#include <sys/xattr.h>

#include <algorithm>
#include <array>

#include "config/limits.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"
#include "sys/tree.hpp"
#include "workspace/git/repository.hpp"
#include "workspace/rules/secret_text.hpp"

namespace devbox::workspace::fork {
namespace {

/// The stash is a list, which git keeps as the log of its one reference.
constexpr std::array pinned_names = {"HEAD", "index",    "packed-refs",
                                     "refs", "reftable", "logs/refs/stash"};

std::vector<std::string> pinned_paths(const GitDirectory& directory) {
  std::vector<std::string> paths;
  for (const char* name : pinned_names) {
    paths.push_back(join(directory.common, name));
    if (directory.own != directory.common) paths.push_back(join(directory.own, name));
  }
  return paths;
}

std::string below(const std::string& directory, const std::string& path) {
  return directory.empty() ? path : path.substr(std::min(path.size(), directory.size() + 1));
}

bool is_state_name(const std::string& path) {
  const std::string top = path.substr(0, path.find('/'));
  constexpr std::array others = {"logs", "rebase-merge", "rebase-apply", "sequencer", "gc.log"};
  const auto is_top = [&](const char* name) { return top == name; };
  // Such as ORIG_HEAD, MERGE_MSG and COMMIT_EDITMSG.
  const bool is_note = !top.empty() && std::ranges::all_of(top, [](char c) {
    return c == '_' || (c >= 'A' && c <= 'Z');
  });
  return is_note || std::ranges::any_of(pinned_names, is_top) ||
         std::ranges::any_of(others, is_top) || top.starts_with("sharedindex.") ||
         path == "info/refs";
}

/// The host may be in the middle of a commit.
GitState steady_state(const GitDirectory& directory, const Subtree& host) {
  GitState state(directory, {&host});
  for (int tries = 10; tries > 0; --tries) {
    GitState again(directory, {&host});
    if (again.files() == state.files()) break;
    state = std::move(again);
  }
  return state;
}

void pin(const Layer& layer, const Subtree& host, const GitDirectory& directory,
         const GitState& state) {
  for (const auto& [path, content] : state.files()) {
    make_directories_like(host, layer.lower(), parent_of(path));
    write_new_file(layer.lower() / path, content, host.at(path).permissions() | S_IRUSR);
  }
  // What the host adds later must not show either.
  for (const std::string& path : pinned_paths(directory)) {
    if (state.files().contains(path) || !host.at(parent_of(path))) continue;
    const sys::Path place = layer.lower() / path;
    const bool is_directory = host.at(path).is_directory();
    make_directories_like(host, layer.lower(), is_directory ? path : parent_of(path));
    sys::checked(is_directory ? ::setxattr(place.c_str(), "user.overlay.opaque", "y", 1, 0)
                              : ::mknod(place.c_str(), S_IFCHR, 0),
                 "cannot write " + place.native());
  }
}

}  // namespace

bool GitDirectory::has_state_at(const std::string& path) const {
  return is_within(path, common) && is_state_name(below(is_within(path, own) ? own : common, path));
}

std::vector<GitDirectory> git_directories(const Layer& layer, const Base& base,
                                          const sys::Path& project) {
  const auto repository = git::find_repository(project);
  std::vector<GitDirectory> found;
  for (const std::string& common : base.git_directories()) {
    const bool linked = repository && repository->directory != repository->common &&
                        repository->common / "" == layer.host / common / "" &&
                        repository->directory.parent_path() == repository->common / "worktrees";
    found.push_back(
        {common, linked ? repository->directory.lexically_relative(layer.host).native() : common});
  }
  return found;
}

GitState::GitState(GitDirectory directory, std::initializer_list<const Subtree*> trees)
    : directory_(std::move(directory)) {
  for (const Subtree* tree : trees) {
    for (const std::string& path : pinned_paths(directory_)) {
      for (std::string above = parent_of(path); !above.empty(); above = parent_of(above)) {
        const Node node = tree->at(above);
        if (node && (!node.is_directory() || tree->is_opaque(above))) erase_within(path);
      }
      if (const Node node = tree->at(path)) lay_over(*tree, path, node);
    }
  }
}

void GitState::erase_within(const std::string& path) {
  files_.erase(path);
  files_.erase(files_.lower_bound(path + '/'), files_.lower_bound(path + char{'/' + 1}));
}

void GitState::lay_over(const Subtree& tree, const std::string& path, const Node& node) {
  if (!node.is_directory() || tree.is_opaque(path)) erase_within(path);
  if (node.is_directory()) {
    files_.erase(path);
    for (const auto& [name, inner] : tree.list(path)) {
      if (!name.ends_with(".lock")) lay_over(tree, join(path, name), inner);
    }
  } else if (node.is_file()) {
    auto content = tree.content(path, node, config::limits::fork_git_state_bytes - bytes_);
    if (!content) throw sys::Error(tree.name(path).native() + " is too large");
    bytes_ += content->size();
    files_[path] = *std::move(content);
  }
}

bool GitState::is_same_as(const GitState& other) const {
  return std::ranges::equal(files_, other.files_, [](const auto& left, const auto& right) {
    return left == right || (left.first == right.first && digest_of(left.first, left.second) ==
                                                              digest_of(right.first, right.second));
  });
}

bool GitState::is_reftable() const {
  return files_.contains(join(directory_.common, "reftable/tables.list"));
}

sys::Path GitState::write_repository(const sys::Path& root) const {
  const sys::Path own = below(directory_.common, directory_.own);
  sys::make_private_directories(root / "refs");
  sys::make_private_directories(root / own);
  if (!own.empty()) write_new_file(root / own / "commondir", "../..\n", 0600);
  for (const auto& [path, content] : files_) {
    const sys::Path file = root / below(directory_.common, path);
    sys::make_private_directories(file.parent_path());
    // Where nothing was pinned, the host may have merged older tables away. The fork's own remain.
    const bool lists_tables = path.ends_with("reftable/tables.list");
    std::string tables;
    for (const std::string_view table : sys::split(lists_tables ? content : tables, '\n')) {
      if (lists_tables && files_.contains(join(parent_of(path), std::string(table))))
        tables.append(table) += '\n';
    }
    write_new_file(file, lists_tables ? tables : content, 0600);
  }
  return own;
}

void pin_git_state(const Layer& layer, const Base& base, const sys::Path& project,
                   const Rules& rules) {
  sys::remove_tree(layer.lower());
  const Subtree host(layer.host);
  const auto is_shown = [&](const auto& file) {
    const Place place = rules.classify(host.name(file.first));
    return !place.hidden &&
           (place.secret == Secret::none || (place.refs && is_git_ref(file.second)));
  };
  for (const GitDirectory& directory : git_directories(layer, base, project)) {
    std::optional<GitState> state;
    try {
      state = steady_state(directory, host);
    } catch (const sys::Error&) {
      continue;  // A project may hold a repository that its user cannot read.
    }
    if (std::ranges::all_of(state->files(), is_shown)) pin(layer, host, directory, *state);
  }
}

}  // namespace devbox::workspace::fork
