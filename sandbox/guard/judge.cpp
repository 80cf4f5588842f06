#include "sandbox/guard/judge.hpp"

#include "config/trust/saved_rules.hpp"
#include "config/trust/trust.hpp"
#include "sandbox/git/vetting.hpp"
#include "sandbox/guard/local_settings.hpp"
#include "sandbox/guard/names.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox {

using sys::Path;

bool is_policy(const Path& path) { return path.filename() == config::project_file_name; }

Judge::Judge(const Site& site, const Ledger& ledger) : site_(site), started_(ledger.started) {
  for (const auto& [path, kept] : ledger.files) learn(kept.role, kept.accepted);
}

void Judge::learn(Role role, const Snapshot& file) {
  if (role == Role::program && file.exists() && file.whole) known_.insert(file.content);
}

bool Judge::is_users_policy(const Path& path, const Kept& kept, const Snapshot& found) const try {
  const config::Locations& locations = site_.plan.locations;
  return is_policy(path) && found.is_file() && found.whole &&
         (config::gained_only_denies(locations, path, kept.accepted.content, found.content) ||
          config::ProjectFile(locations, path, found.content).is_trusted());
} catch (const sys::Error&) {
  return false;
}

bool Judge::is_known(const Path& path, const Snapshot& found) const {
  if (known_.contains(found.content) ||
      (found.content == LocalSettings::placeholder && !is_policy(path))) {
    return true;
  }
  const bool own_run = started_ == site_.started;
  if (own_run && site_.old_objects && site_.old_objects->has_blob(found.content)) return true;
  for (const Path& place : {path, site_.plan.locations.project / ".git"}) {
    const auto repository = site_.repository_of(place);
    if (repository && git::OldObjects(*repository, started_).has_blob(found.content)) return true;
  }
  return false;
}

bool Judge::is_sound_pointer(const Path& path, const Snapshot& found) const {
  if (found.content.find('\0') != std::string::npos) return false;
  const Path directory = path.parent_path();
  const sys::ResolvedPath route =
      sys::ResolvedPath::of(directory / git::pointer_text(found.content));
  if (route.has_link_in(site_.files.writable) || !site_.is_writable(route.end)) return false;
  // Only a linked work tree has a `commondir`. Wherever else a `.git` leads, it is guarded too.
  return path.filename() != "commondir" || directory.parent_path() == route.end / "worktrees";
}

std::optional<std::string> Judge::vetted_config(const Kept& kept, const Snapshot& found,
                                                bool last) const {
  const auto now = git::parse_config(found.content);
  if (!now) return kept.accepted.content;
  git::Vetting vetting{.remotes = last && kept.loose,
                       .changed_urls = !kept.loose || !kept.from_launch};
  vetting.allows_path = [&](const std::string& named) {
    const sys::ResolvedPath route = sys::ResolvedPath::of(kept.git_directory / named);
    return !route.has_link_in(site_.files.writable) && site_.is_writable(route.end) &&
           !has_component(route.end, ".git");
  };
  // The host has cloned one of its own repositories, whose hooks and settings are the user's.
  vetting.allows_origin = [&](const std::string& named) {
    const sys::ResolvedPath route = sys::ResolvedPath::of(named);
    return !kept.from_launch && S_ISDIR(route.mode) && route.links.empty() &&
           !sys::is_within_any(route.end, site_.files.writable) &&
           !sys::is_within(route.end, site_.plan.locations.state);
  };
  // All of a new repository's settings are the sandbox's, whenever it made them.
  const auto before = git::parse_config(kept.from_launch ? kept.accepted.content : "");
  const git::Config harmless = git::undo_harm(before.value_or(git::Config()), *now, vetting);
  return harmless == *now ? std::nullopt : std::optional(git::write_config(harmless));
}

std::optional<Snapshot> Judge::replacement(const Path& path, const Kept& kept,
                                           const Snapshot& found, bool last) const {
  Snapshot undone = kept.from_launch || kept.role == Role::program ? kept.accepted : Snapshot();
  const auto unless = [&](bool fine) { return fine ? std::nullopt : std::optional(undone); };
  if (!found.whole || kept.role == Role::stray) return undone;
  if (found.is_link()) return unless(!has_component(path, ".git") && is_known(path, found));
  if (!found.is_file()) return undone;

  if (is_users_policy(path, kept, found)) return std::nullopt;
  // Other content would lose its denies, and only git has a reason to bring any.
  if (is_policy(path) && kept.from_launch && !kept.tracked) return undone;

  std::optional<std::string> content;
  if (kept.role == Role::program) return unless(is_known(path, found));
  // A repository may be committed to another, as a test's fixture.
  if (kept.role == Role::git_config && !has_component(path, ".git") && is_known(path, found))
    return std::nullopt;
  if (kept.role == Role::pointer) return unless(is_sound_pointer(path, found));
  if (kept.role == Role::git_config) content = vetted_config(kept, found, last);
  if (kept.role == Role::todo) {
    content = git::without_commands(path.filename().native(), kept.accepted.content, found.content);
  }
  if (!content || content == found.content) return std::nullopt;
  if (content->empty()) return undone;
  return Snapshot{found.mode, std::move(*content)};
}

}  // namespace devbox::sandbox
