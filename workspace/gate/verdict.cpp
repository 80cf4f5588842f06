#include "workspace/gate/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/trust/restrictions.hpp"
#include "sys/digest.hpp"
#include "sys/resolved_path.hpp"
#include "workspace/gate/summary.hpp"
#include "workspace/git/vetting.hpp"

namespace devbox::workspace {
namespace {

using sys::Path;

bool is_below_dot_git(const Path& path) {
  return path.native().find("/.git/") != std::string::npos;
}

std::string digest_at(const Path& path, const Snapshot& file) {
  return sys::sha256_hex(path.native()) + sys::sha256_hex(file.content);
}

}  // namespace

bool Vetting::is_projects_git(const Path& path) const {
  const Path& project = plan_.locations.project;
  if (path == project / ".git") return true;
  const auto repository = git::find_repository(project);
  return repository && (path == repository->common || path == repository->directory);
}

bool Vetting::is_withheld(const Snapshot& file) const {
  const std::string* state = withheld_.find(sys::sha256_hex(file.content));
  return state != nullptr && !state->empty();
}

void Vetting::note_held(const Path& path, const Snapshot& file) {
  if (!file.content.empty() && !is_withheld(file) && !history_.held_before(path, file.content))
    withheld_.set(sys::sha256_hex(file.content), "held");
}

void Vetting::note_taken(const Snapshot& file) {
  if (is_withheld(file)) withheld_.set(sys::sha256_hex(file.content), "");
}

void Vetting::note_accepted(const Path& path, const Snapshot& file) {
  note_taken(file);
  if (file.exists()) withheld_.set(digest_at(path, file), "accepted");
}

bool Vetting::is_committed(const Path& path, const Place& place, const Snapshot& file) {
  // No clone brings a hook. A bare repository may be committed to another, as a test's fixture.
  if (place.in_git) {
    const auto repository = history_.repository_of(path);
    const auto own = git::find_repository(plan_.locations.project);
    if (is_below_dot_git(path) || (repository && sys::is_within(path, repository->common)) ||
        (own && sys::is_within(path, own->common))) {
      return false;
    }
  }
  if (!file.whole || place.records) return false;
  return withheld_.find(digest_at(path, file)) != nullptr
             ? history_.stored_before(path, file.content)
             : history_.held_before(path, file.content);
}

/// Whatever becomes a repository there passes this gate.
bool Vetting::is_in_reach(const Path& base, const Path& named) const {
  // What comes before a `..` could be made a link later.
  const auto is_name = [](const Path& part) { return part != ".." && part != "."; };
  if (std::find(std::ranges::find_if(named, is_name), named.end(), "..") != named.end())
    return false;
  const auto route = sys::ResolvedPath::of(base / named);
  return plan_.is_writable(route.end) && std::ranges::none_of(route.links, [&](const auto& link) {
           return plan_.grant_of(link.path) != nullptr;
         });
}

bool Vetting::may_remove(const Path& path, const Place& place, const Snapshot& host) {
  if (place.dependency) return true;
  const bool leads_on = host.is_link() && (place.patterns != 0 || place.on_way);
  switch (leads_on ? Guard::program : place.guard) {
    using enum Guard;
    // It is the last of a work tree, and the project's own restricts as much.
    case policy:
      return !sys::is_within(plan_.locations.project, path.parent_path()) &&
             sys::children_of(path.parent_path()).size() == 1 && is_committed(path, place, host) &&
             !config::loses_restrictions(host.content,
                                         Snapshot::of(plan_.locations.project_file()).content);
    case git_config: return false;
    case git_pointer: return !is_projects_git(path) && !is_projects_git(path.parent_path());
    // git has removed it, as a checkout does, and the history still has it.
    case program: return is_committed(path, place, host) && history_.tracked_id(path) == "";
    default: return true;
  }
}

bool Vetting::is_harmless_link(const Path& path, const Place& place, const Snapshot& link) {
  if (place.in_git || place.git_directory || place.guard == Guard::policy ||
      !is_committed(path, place, link) || !is_in_reach(path.parent_path(), link.content)) {
    return false;
  }
  // The link makes a program of what it leads to.
  const Path end = sys::ResolvedPath::of(path.parent_path() / link.content).end;
  const Snapshot target = Snapshot::of(end);
  const Place there = rules_.classify(end);
  if (target.is_directory()) return there.programs;
  return !target.exists() || there.guard == Guard::program || is_committed(end, there, target);
}

bool Vetting::is_sound_pointer(const Path& path, const Snapshot& file) const {
  const Path directory = path.parent_path();
  const Path target = directory / git::pointer_text(file.content);
  if (file.content.find('\0') != std::string::npos ||
      !is_in_reach(directory, git::pointer_text(file.content)))
    return false;
  // Only a linked work tree has a `commondir`, which git takes for a repository without a HEAD.
  if (path.filename() == ".git") return true;
  const Path common = sys::ResolvedPath::of(target).end;
  return directory.parent_path() == common / "worktrees" && rules_.classify(common).git_directory;
}

Verdict Vetting::judge_config(const Path& path, const Snapshot& host, const Snapshot& wanted) {
  git::Config& first =
      first_configs_.try_emplace(path, git::parse_config(host.content).value_or(git::Config()))
          .first->second;
  if (!host.exists()) first.clear();
  git::Vetting vetting{
      .allows_path =
          [&](const std::string& named) {
            const Path target = path.parent_path() / named;
            return is_in_reach(path.parent_path(), named) &&
                   !rules_.classify(sys::ResolvedPath::of(target).end).in_git;
          },
      // A new clone of one of the user's own repositories, whose hooks and settings are theirs.
      .allows_origin =
          [&](const std::string& named) {
            const auto route = sys::ResolvedPath::of(named);
            return first.empty() && S_ISDIR(route.mode) && route.links.empty() &&
                   plan_.grant_of(route.end) != nullptr;
          },
      .established = first};
  for (const std::string& remote : plan_.user_remotes)
    vetting.established.push_back({"remote", remote, "url", ""});
  // The settings of one work tree lie over those of the repository.
  if (path.filename() != "config") {
    const Path directory = path.parent_path();
    const auto pointer = git::read_plain(directory / "commondir");
    const Path common = pointer ? git::pointer_target(*pointer, directory) : directory;
    for (git::Entry& entry :
         git::parse_config(git::read_plain(common / "config").value_or("")).value_or(git::Config()))
      vetting.established.push_back(std::move(entry));
  }
  const auto vetted = git::vet_config(host.content, wanted.content, vetting);
  if (!vetted) return {};
  Verdict verdict{vetted->whole, vetted->text};
  std::set<std::string>& added = new_remotes_[path];
  for (const git::Entry& entry : vetted->added) {
    if (entry.is_one_of("remote.*.url remote.*.pushurl"))
      added.insert(fmt::format("{}: {}", *entry.subsection, entry.value.value_or("")));
  }
  if (!first.empty() && !added.empty()) {
    verdict.note = fmt::format("has the new remote{} {}", added.size() == 1 ? "" : "s",
                               short_list({added.begin(), added.end()}));
  }
  return verdict;
}

Verdict Vetting::judge(const Path& path, const Place& place, const Snapshot& host,
                       const Snapshot& wanted) {
  if (!wanted.exists()) {
    const bool matters = place.guard == Guard::program && !place.in_git;
    return {may_remove(path, place, host), {}, matters ? "is removed, and git still has it" : ""};
  }
  if (!wanted.whole || !host.whole || host.is_directory()) return {};
  const bool guards_host = host.is_link() ? place.guards_links() : place.guard != Guard::none;
  // The user's own uncommitted version gives way to nothing.
  const bool may_replace = !host.exists() || !guards_host || is_committed(path, place, host);
  const Verdict committed{
      !is_withheld(wanted), {}, "now has content that the repository had before"};
  if (!wanted.is_file()) {
    std::set<Path> clean;
    StrayLinks links(plan_, rules_, links_, clean);
    if (wanted.is_link() && !links.is_absent(path, wanted.content) &&
        !links.admits(path, wanted.content))
      return {};
    if (!place.guards_links()) return {true};
    return wanted.is_link() && may_replace && is_harmless_link(path, place, wanted) ? committed
                                                                                    : Verdict();
  }
  if (host.is_link() && !may_replace) return {};
  switch (place.guard) {
    using enum Guard;
    case program:
      // Most repositories have an empty file somewhere.
      if (wanted.content.empty() && host.exists()) return {};
      return may_replace && is_committed(path, place, wanted) ? committed : Verdict();
    case policy:
      return may_replace && is_committed(path, place, wanted) &&
                     !config::loses_restrictions(host.exists() ? host.content : "{}",
                                                 wanted.content)
                 ? committed
                 : Verdict();
    case git_config:
      return may_replace && is_committed(path, place, wanted) ? Verdict{true}
                                                              : judge_config(path, host, wanted);
    case git_lock: return {};
    case git_pointer:
      return {!(host.exists() && is_projects_git(path)) && is_sound_pointer(path, wanted)};
    case git_todo: {
      std::string part =
          git::without_commands(path.filename().native(), host.content, wanted.content);
      return {part == wanted.content, std::move(part)};
    }
    default: return {true};
  }
}

}  // namespace devbox::workspace
