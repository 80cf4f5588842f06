#include "sandbox/files/dotfiles.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sandbox/files/environment.hpp"
#include "sys/text.hpp"
#include "workspace/gate/git_patterns.hpp"
#include "workspace/git/config.hpp"
#include "workspace/rules/secret_text.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

/// git's own bound.
constexpr int most_include_levels = 10;
/// An agent's state file grows with every project.
constexpr std::size_t dotfile_bytes = 256 << 20;

/// Preferences that work inside. Signing, credential helpers and transports do not.
bool is_portable(const workspace::git::Entry& entry) {
  constexpr std::string_view portable =
      "user.name user.email user.useconfigonly author.* committer.* alias.* advice.* color.* "
      "column.* pretty.* log.date log.decorate log.follow init.defaultbranch pull.* push.default "
      "push.autosetupremote push.followtags fetch.prune rebase.* rerere.* merge.conflictstyle "
      "merge.ff diff.algorithm diff.renames diff.colormoved status.* commit.verbose branch.sort "
      "branch.autosetuprebase branch.autosetupmerge tag.sort submodule.recurse core.autocrlf "
      "core.eol core.safecrlf core.quotepath core.whitespace core.commentchar core.editor "
      "protocol.*.allow filter.*.clean filter.*.smudge filter.*.process filter.*.required";
  return entry.is_one_of(portable) && !workspace::has_url_credentials(entry.value.value_or(""));
}

class GitSettings {
 public:
  explicit GitSettings(Layout& layout) : layout_(layout) {}

  /// The portable part of `file`. git itself decides inside whether a conditional include applies.
  workspace::git::Config read(const Path& file, int level = 0) {
    workspace::git::Config kept;
    if (level > most_include_levels) return kept;
    const auto& writable = layout_.plan().writable;
    if (const sys::ResolvedPath route = sys::ResolvedPath::of(file);
        sys::is_within_any(route.end, writable) || route.has_link_in(writable)) {
      layout_.plan().workspace.user_git_files.push_back(file);
    }
    for (workspace::git::Entry& entry :
         workspace::git::parse_config(read_dotfile(layout_, file)).value_or(kept)) {
      all.push_back(entry);
      if (entry.is_one_of("include.path includeif.*.path")) {
        const Path included = config::expand_path(entry.value.value_or(""),
                                                  layout_.locations().home, file.parent_path());
        const workspace::git::Config content = read(included, level + 1);
        if (!entry.subsection) {
          kept.insert(kept.end(), content.begin(), content.end());
          continue;
        }
        entry.value = fmt::format("/run/devbox/gitconfig-{}", ++includes_);
        layout_.provide(*entry.value, workspace::git::write_config(content));
      } else if (!is_portable(entry)) {
        continue;
      }
      kept.push_back(std::move(entry));
    }
    return kept;
  }

  workspace::git::Config all;

 private:
  Layout& layout_;
  int includes_ = 0;
};

void add_git_settings(Layout& layout, const Environment& host) {
  const Path& home = layout.locations().home;
  const Path directory = layout.locations().user_config.parent_path().parent_path() / "git";
  std::vector<Path> files = {directory / "config", home / ".gitconfig"};
  if (host.contains("GIT_CONFIG_GLOBAL")) files = {host.at("GIT_CONFIG_GLOBAL")};

  GitSettings settings(layout);
  std::string text;
  for (const Path& file : files) text += workspace::git::write_config(settings.read(file));
  const std::string mask_filter(workspace::mask_filter);
  const std::string refuse_masked =
      "if git cat-file -e :0:%f 2>/dev/null; then cat; else "
      "! echo devbox: git cannot record %f, which is masked: leave it out >&2; fi";
  // `git gc` would fail on the logs of work trees that are out of sight, and so read-only, or take
  // such work trees for deleted. Expiry is left to the host.
  text += workspace::git::write_config(
      {{"gc", {}, "reflogexpire", "never"},
       {"gc", {}, "reflogexpireunreachable", "never"},
       {"gc", {}, "worktreepruneexpire", "never"},
       // In the background it would be killed at exit, and leave its lock.
       {"gc", {}, "autodetach", "false"},
       {"maintenance", {}, "autodetach", "false"},
       {"filter", mask_filter, "clean", refuse_masked},
       {"filter", mask_filter, "smudge", "cat"},
       {"filter", mask_filter, "required", "true"}});
  layout.provide_head(".gitconfig", text);

  const auto copy = [&](const char* key, const char* name) {
    const auto chosen = workspace::git::last_value(settings.all, key);
    const Path file = chosen ? config::expand_path(*chosen, home, home) : directory / name;
    const std::string content = read_dotfile(layout, file);
    layout.provide_head(Path(".config/git") / name, content.empty() ? content : content + '\n');
  };
  copy("core.excludesfile", "ignore");
  copy("core.attributesfile", "attributes");
  workspace::Plan& plan = layout.plan().workspace;
  for (const workspace::git::Entry& entry : settings.all) {
    if (entry.is_one_of("core.hookspath") && entry.value)
      plan.user_hook_paths.push_back(*entry.value);
    if (entry.is_one_of("remote.*.url")) plan.user_remotes.push_back(*entry.subsection);
  }
}

}  // namespace

std::string read_dotfile(Layout& layout, const Path& path) {
  const auto route = layout.resolve(path);
  if (!route || !S_ISREG(route->mode) || ::access(route->end.c_str(), R_OK) != 0) return {};
  return sys::read_file(route->end, dotfile_bytes, sys::Links::refuse).value_or("");
}

bool share(Layout& layout, const Path& source, const Path& relative) {
  const Path target = layout.locations().real_home / relative;
  if (!layout.show_at(source, target)) return false;
  layout.plan().shared.push_back(target);
  for (const Path& child : sys::children_of(source)) {
    std::error_code error;
    const Path text = std::filesystem::read_symlink(child, error);
    if (error) continue;
    if (text.is_absolute()) {
      layout.show(text);
    } else if (const Path end = config::expand_path(text.native(), {}, target);
               !sys::is_within(end, target) && !layout.buries_private(end)) {
      layout.show_at(child, end);
    }
  }
  return true;
}

void add_dotfiles(Layout& layout, const Environment& host) { add_git_settings(layout, host); }

}  // namespace devbox::sandbox
