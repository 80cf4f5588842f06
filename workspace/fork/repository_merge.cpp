#include "workspace/fork/repository_merge.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sys/error.hpp"
#include "sys/text.hpp"
#include "workspace/fork/apply.hpp"
#include "workspace/fork/screen.hpp"
#include "workspace/git/config.hpp"

namespace devbox::workspace::fork {
namespace {

using sys::Path;

constexpr std::string_view heads = "refs/heads/";
constexpr std::string_view tags = "refs/tags/";

std::string short_name(const std::string& name) {
  return name.starts_with(heads) ? name.substr(heads.size()) : name;
}

/// Empty for a bare repository.
Path work_tree_of(const Path& common, const Path& project) {
  const auto repository = git::find_repository(project);
  if (repository && repository->common == common) return project;
  if (common.filename() == ".git") return common.parent_path();
  const auto config = git::parse_config(git::read_plain(common / "config").value_or(""));
  const auto named = config ? git::last_value(*config, "core.worktree") : std::nullopt;
  return named ? git::pointer_target(*named, common) : Path();
}

}  // namespace

RepositoryMerge::RepositoryMerge(Comparison& store, GitDirectory directory, std::string fork)
    : store_(&store), directory_(std::move(directory)), fork_(std::move(fork)) {}

std::vector<RepositoryMerge> RepositoryMerge::plan(std::vector<Comparison>& comparisons, Gate& gate,
                                                   std::span<const Path> writable,
                                                   const std::string& fork, bool files_only) {
  const Path& project = gate.plan().locations.project;
  std::vector<RepositoryMerge> merges;
  for (Comparison& store : comparisons) {
    if (!store.layer.is_project()) continue;
    for (const GitDirectory& directory : git_directories(store.layer, store.base, project)) {
      const auto removes_it = [&](const Change& change) {
        return change.is_deletion() && change.path == directory.common;
      };
      if (!store.host.at(join(directory.own, "HEAD")) ||
          std::ranges::any_of(store.changes, removes_it))
        continue;
      RepositoryMerge& merge = merges.emplace_back(RepositoryMerge(store, directory, fork));
      const Path common = (store.layer.host / directory.common / "").parent_path();
      const Path root = work_tree_of(common, project);
      if (root != project)
        merge.label_ = (root.empty() ? common : root).lexically_relative(project);
      for (Comparison& files : comparisons) {
        if (!files.layer.is_project() || root.empty() || !sys::is_within(root, files.layer.host))
          continue;
        const Path inner = root.lexically_relative(files.layer.host);
        merge.work_tree_.emplace(files, inner == "." ? "" : inner, gate.rules());
      }
      try {
        merge.prepare(writable, files_only);
      } catch (const sys::Error& error) {
        // Files that only replace the host's need no git.
        merge.updates_.clear();
        if (!merge.replaces_files_) merge.failure = error.what();
      }
    }
  }
  return merges;
}

/// An object's name says what it holds, and the files beside them only speed git up.
void RepositoryMerge::keep_objects() {
  const std::string objects = join(directory_.common, "objects");
  std::erase_if(store_->changes, [&](Change& change) {
    if (!change.conflict || !is_within(change.path, objects)) return false;
    change.conflict = false;
    return !change.is_addition() && !change.is_deletion();
  });
}

void RepositoryMerge::prepare(std::span<const Path> writable, bool files_only) {
  std::vector<Change>& changes = store_->changes;
  const auto is_state = [&](const Change& change) { return directory_.has_state_at(change.path); };
  keep_objects();
  if (files_only) {
    std::erase_if(changes, [&](const Change& change) {
      return is_state(change) || is_within(change.path, join(directory_.common, "objects"));
    });
  }
  const bool has_state = std::ranges::any_of(changes, is_state);
  replaces_files_ = !has_state;
  const Subtree lower(store_->layer.lower());
  const GitState pinned(directory_, {&lower});
  const GitState theirs(directory_, {&store_->host});
  const bool host_moved =
      pinned.is_empty()
          ? std::ranges::any_of(
                changes, [&](const Change& change) { return change.conflict && is_state(change); })
          : !pinned.is_same_as(theirs);
  // A repository that the fork has made anew says nothing of the host's branches.
  const bool is_remade = store_->upper.is_opaque(directory_.common);
  replaces_files_ = !has_state || (!host_moved && !is_remade);
  if (replaces_files_) {
    // The host's logs and notes can differ though its state does not.
    std::erase_if(changes, [&](Change& change) {
      if (!is_state(change) || !std::exchange(change.conflict, false)) return false;
      return !change.is_addition() && !change.is_deletion() &&
             !theirs.files().contains(change.path);
    });
  } else {
    std::erase_if(changes, is_state);
  }
  if (!has_state && (!work_tree_ || (!host_moved && !work_tree_->has_conflicts()))) return;

  git_ = std::make_unique<ScratchRepository>(store_->layer, directory_, writable,
                                             work_tree_ ? work_tree_->attributes() : "");
  const GitState ours(directory_, {pinned.is_empty() ? &store_->host : &lower, &store_->upper});
  theirs_ = git_->read(theirs);
  ours_ = git_->read(ours);
  if (!pinned.is_empty() && !is_remade) pinned_ = host_moved ? git_->read(pinned) : theirs_;
  if (!pinned_ && ours_.branch.empty() && ours_.head.empty()) {
    ours_.branch = theirs_.branch;
    ours_.head = ours_.id_of(ours_.branch);
  }
  if (!replaces_files_ && ours.is_reftable() != theirs.is_reftable()) {
    for (Change& change : changes) {
      if (change.path != join(directory_.common, "config")) continue;
      change.gated = change.passes = false;
      change.objection = "it is for another format of references";
    }
  }
  if (has_state) {
    plan_references();
    plan_head();
  }
  for (Change& change : changes) change.summarised = change.summarised || is_state(change);

  // A base that is newer than the fork's files would have them undo the host's commits.
  const std::string base = pinned_ ? pinned_->head : git_->merge_base(ours_.head, theirs_.head);
  if (!work_tree_) return;
  const bool stays_apart = has_state && !replaces_files_ && !spare_branch.empty() && !switches_;
  if (pinned_ || base != ours_.head)
    work_tree_->merge(*git_, base, stays_apart ? base : ours_.head, theirs_.head);
  if (stays_apart) work_tree_->leave_to_branch(git_->diff(base, ours_.head), spare_branch);
}

void RepositoryMerge::say(const std::string& name, const std::string& what) {
  lines.push_back(fmt::format("{}{}{}: {}", label_, label_.empty() ? "" : ", ", name, what));
}

void RepositoryMerge::update(const std::string& name, const std::string& to,
                             const std::string& what) {
  if (!replaces_files_) updates_.push_back({name, theirs_.id_of(name), to});
  if (!name.starts_with("refs/remotes/")) say(short_name(name), what);
}

/// Returns the short name of a new reference to `id`. `name` is that of the fork's, if not HEAD's.
std::string RepositoryMerge::keep_on_spare(const std::string& id, const std::string& name) {
  std::string stem = name.empty() ? fork_ : fork_ + '-' + leaf_of(name);
  std::ranges::replace(stem, '.', '-');
  const std::string_view kind = name.starts_with(tags) ? tags : heads;
  const bool has_room = theirs_.id_of(fmt::format("{}devbox", kind)).empty();
  for (int number = 1;; ++number) {
    std::string spare = fmt::format("devbox{}{}", has_room ? '/' : '-', stem);
    if (number > 1) spare += fmt::format("-{}", number);
    const std::string full = std::string(kind) + spare;
    if (theirs_.id_of(full) == id) return spare;
    if (theirs_.ids.contains(full) || ours_.ids.contains(full) ||
        std::ranges::count(updates_, full, &Update::name) > 0)
      continue;
    updates_.push_back({full, "", id});
    return spare;
  }
}

/// All but the branch that the host has checked out.
void RepositoryMerge::plan_references() {
  for (const auto& [name, id] : ours_.ids) {
    const std::string theirs = theirs_.id_of(name);
    const bool only_ours = pinned_ ? theirs == pinned_->id_of(name) : replaces_files_;
    if (id == theirs || (pinned_ && id == pinned_->id_of(name)) ||
        (name == theirs_.branch && name == ours_.branch && work_tree_))
      continue;
    // git cannot have both `a` and `a/b`.
    const bool clashes = !replaces_files_ && theirs.empty() &&
                         std::ranges::any_of(theirs_.ids, [&](const auto& other) {
                           return is_within(other.first, name) || is_within(name, other.first);
                         });
    // The host's files follow its branch only if the fork has that checked out too.
    const bool is_free = !clashes && (name != theirs_.branch || !work_tree_ || replaces_files_);
    if (is_free && (only_ours || git_->is_ancestor(theirs, id))) {
      update(name, id, fmt::format("{} {:.12}", theirs.empty() ? "new, at" : "moves to", id));
    } else if (!name.starts_with("refs/remotes/") && !git_->is_ancestor(id, theirs)) {
      const std::string spare = keep_on_spare(id, name == ours_.branch ? "" : name);
      say(short_name(name), "the host has changed it too, so the fork's becomes " + spare);
    }
  }
  for (const auto& [name, id] : pinned_ ? pinned_->ids : ours_.ids) {
    if (!ours_.ids.contains(name) && theirs_.id_of(name) == id &&
        (name != theirs_.branch || replaces_files_))
      update(name, "", fmt::format("removed, was {:.12}", id));
  }
  for (const auto& stash : ours_.stashes) {
    if (std::ranges::count(theirs_.stashes, stash) > 0 ||
        (pinned_ && std::ranges::count(pinned_->stashes, stash) > 0))
      continue;
    if (!replaces_files_) new_stashes_.push_back(stash);
    say("stash", stash.second);
  }
}

/// Both sides are on one branch. False if it cannot take the fork's commits.
bool RepositoryMerge::merge_heads() {
  const std::string& branch = theirs_.branch;
  const bool only_ours = pinned_ ? theirs_.head == pinned_->head : replaces_files_;
  std::string what = fmt::format("moves to {:.12}", ours_.head);
  std::string target = ours_.head;
  if (!only_ours && git_->is_ancestor(ours_.head, theirs_.head)) return true;
  if (!only_ours && !git_->is_ancestor(theirs_.head, ours_.head)) {
    const TreeMerge merge = git_->merge(theirs_.head, ours_.head, true);
    for (const std::string& name : merge.conflicts) conflicts.push_back(work_tree_->path_of(name));
    if (!merge.clean && conflicts.empty()) conflicts.push_back("the branch " + short_name(branch));
    if (!merge.clean) return false;
    target = git_->commit(merge.tree, theirs_.head, ours_.head, "Merge the fork " + fork_);
    what = fmt::format("merges the fork's {:.12} with the host's {:.12}", ours_.head, theirs_.head);
  }
  if (!replaces_files_ && !git_->index_can_move(theirs_.head, target)) {
    conflicts.push_back("what is staged on " + short_name(branch));
    return false;
  }
  new_head_ = target;
  update(branch, target, what);
  return true;
}

void RepositoryMerge::plan_head() {
  const References& before = pinned_ ? *pinned_ : theirs_;
  if (ours_.head.empty() || !work_tree_) return;
  if (ours_.branch == before.branch && ours_.head == before.head) return;
  if (ours_.branch == theirs_.branch && ours_.head == theirs_.head) return;
  if (ours_.branch == theirs_.branch && !ours_.branch.empty()) {
    if (merge_heads()) return;
    spare_branch = keep_on_spare(ours_.head, "");
    return say(spare_branch, "has the fork's commits; to merge them: git merge " + spare_branch);
  }

  // The branch that has the fork's HEAD once the references have moved, if any.
  const auto made = std::ranges::find_if(updates_, [&](const Update& each) {
    return each.to == ours_.head && each.name.starts_with(heads);
  });
  const bool keeps_branch =
      !ours_.branch.empty() && (replaces_files_ || theirs_.id_of(ours_.branch) == ours_.head ||
                                std::ranges::count(updates_, ours_.branch, &Update::name) > 0);
  spare_branch = keeps_branch             ? short_name(ours_.branch)
                 : made != updates_.end() ? short_name(made->name)
                                          : "";
  if (spare_branch.empty()) {
    std::string tips;
    for (const auto& [name, id] : replaces_files_ ? ours_.ids : theirs_.ids)
      tips += '^' + id + '\n';
    const bool is_kept = git_->ask({"rev-list", "-1", "--stdin"}, ours_.head + '\n' + tips).empty();
    spare_branch = is_kept ? ours_.head.substr(0, 12) : keep_on_spare(ours_.head, "");
    if (!is_kept) say(spare_branch, "has the commits of the fork's detached HEAD");
  }
  const bool host_stayed =
      pinned_ && theirs_.branch == before.branch && theirs_.head == before.head;
  switches_ = replaces_files_ || (host_stayed && (keeps_branch || ours_.branch.empty()) &&
                                  git_->index_can_move(theirs_.head, ours_.head));
  if (switches_) new_head_ = ours_.head;
  const std::string place = ours_.branch.empty() ? ours_.head.substr(0, 12) : spare_branch;
  say("HEAD", switches_ ? "goes to " + place
                        : "stays, since the host has moved it; to merge the fork's: git merge " +
                              sys::shell_word(spare_branch));
}

void RepositoryMerge::apply(Gate& gate) const try {
  if (!git_) return;
  const Comparison objects(git_->new_objects());
  note_objects(objects, gate);
  fork::apply(objects);

  const std::string reason = "devbox fork apply " + fork_;
  if (!replaces_files_ && !new_head_.empty()) git_->move_index(theirs_.head, new_head_);
  std::string orders;
  for (const Update& each : updates_) {
    orders += each.to.empty()     ? fmt::format("delete {} {}\n", each.name, each.from)
              : each.from.empty() ? fmt::format("create {} {}\n", each.name, each.to)
                                  : fmt::format("update {} {} {}\n", each.name, each.to, each.from);
  }
  if (!orders.empty())
    git_->change_host({"update-ref", "--no-deref", "-m", reason, "--stdin"}, orders);
  for (const auto& [id, subject] : new_stashes_) {
    git_->change_host({"update-ref", "--no-deref", "--create-reflog", "-m",
                       subject.empty() ? reason : subject, "refs/stash", id});
  }
  if (!switches_ || replaces_files_) return;
  if (ours_.branch.empty())
    return git_->change_host({"update-ref", "--no-deref", "-m", reason, "HEAD", ours_.head});
  git_->change_host({"symbolic-ref", "-m", reason, "HEAD", ours_.branch});
} catch (const sys::Error& error) {
  throw sys::Error(fmt::format("cannot apply the fork's commits: {}", error.what()),
                   "the fork is kept whole: mend the cause, and apply it again");
}

}  // namespace devbox::workspace::fork
