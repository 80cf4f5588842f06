#include "sandbox/files/git_settings.hpp"

#include <fmt/core.h>

#include "config/agents/shell_words.hpp"
#include "config/glob.hpp"
#include "config/limits.hpp"
#include "config/tokens.hpp"
#include "sandbox/files/dotfiles.hpp"
#include "sandbox/files/git_hooks.hpp"
#include "sandbox/files/token_files.hpp"
#include "sys/text.hpp"
#include "workspace/gate/git_patterns.hpp"
#include "workspace/git/config.hpp"
#include "workspace/git/repository.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;
using workspace::git::Config;
using workspace::git::Entry;
using workspace::git::last_value;

/// git's own bound.
constexpr int most_include_levels = 10;

constexpr std::string_view preferences =
    "user.name user.email user.useconfigonly author.* committer.* alias.* advice.* color.* "
    "column.* pretty.* log.date log.decorate log.follow init.defaultbranch pull.* push.default "
    "push.autosetupremote push.followtags fetch.prune rebase.* rerere.* merge.conflictstyle "
    "merge.ff diff.algorithm diff.renames diff.colormoved status.* commit.verbose branch.sort "
    "branch.autosetuprebase branch.autosetupmerge tag.sort submodule.recurse core.autocrlf "
    "core.eol core.safecrlf core.quotepath core.whitespace core.commentchar core.editor "
    "filter.*.clean filter.*.smudge filter.*.process filter.*.required";
/// The section `secrets` is what the hooks of git-secrets refuse.
constexpr std::string_view safety_settings =
    "protocol.allow protocol.*.allow transfer.fsckobjects fetch.fsckobjects safe.barerepository "
    "clean.requireforce push.useforceifincludes push.recursesubmodules merge.verifysignatures "
    "gpg.mintrustlevel core.hookspath init.templatedir hook.*.* secrets.patterns secrets.allowed "
    "secrets.providers";
constexpr std::string_view signing_settings =
    "commit.gpgsign tag.gpgsign tag.forcesignannotated push.gpgsign user.signingkey gpg.format "
    "gpg.*.defaultkeycommand";

bool is_on(const Config& config, std::string_view key) {
  bool on = false;
  for (const Entry& entry : config) {
    if (!entry.is_one_of(key)) continue;
    const std::string value = sys::lowercase(entry.value.value_or("true"));
    on = value == "true" || value == "yes" || value == "on" || value == "1";
  }
  return on;
}

bool is_literal_pattern(std::string_view pattern) {
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '\\') {
      ++at;
    } else if (std::string_view("[({*+|").find(pattern[at]) != pattern.npos) {
      return false;
    }
  }
  // A marker such as "BEGIN PRIVATE KEY" or "AKIA" has no digit.
  return pattern.find_first_of("0123456789") != pattern.npos;
}

bool is_ssh_url(std::string_view url) {
  const std::size_t colon = url.find(':');
  return url.starts_with("ssh://") ||
         (colon < url.find('/') && !url.substr(colon).starts_with("://"));
}

class GitSettings {
 public:
  GitSettings(Layout& layout, const config::Settings& settings, const Environment& host)
      : layout_(layout),
        settings_(settings),
        host_(host),
        repository_(workspace::git::find_repository(layout.locations().project)) {}

  void add(const std::vector<Path>& files, const Path& directory) {
    for (const Path& file : files) read(file, 0, true, 0);
    if (repository_) {
      const auto own = workspace::git::parse_config(
                           workspace::git::read_plain(repository_->common / "config").value_or(""))
                           .value_or(Config());
      check_hooks_ = last_value(own, "core.hookspath").value_or("");
      std::ranges::copy_if(own, std::back_inserter(in_force_),
                           [](const Entry& entry) { return entry.is_one_of(signing_settings); });
    }
    decide_on_signing();
    for (std::size_t index = files_.size(); index-- > 1;)
      layout_.provide(include_path(index), portable_text(files_[index]));
    layout_.provide_head(".gitconfig", portable_text(files_[0]) + own_text());
    check_repository_hooks(layout_, check_hooks_);
    copy("core.excludesfile", directory, "ignore");
    copy("core.attributesfile", directory, "attributes");
  }

 private:
  /// The user's files with their plain includes, or one that they include under a condition.
  struct File {
    Config entries;
    bool in_force = true;
  };

  static Path include_path(std::size_t index) {
    return fmt::format("/run/devbox/gitconfig-{}", index);
  }

  /// git decides that inside. Here it only chooses what to tell, so in doubt it holds.
  bool holds_here(std::string_view condition) const {
    const bool any_case = condition.starts_with("gitdir/i:");
    if (!any_case && !condition.starts_with("gitdir:")) return true;
    if (!repository_) return false;
    std::string pattern(condition.substr(condition.find(':') + 1));
    if (pattern.starts_with("./") || pattern.find_first_of("?[") != pattern.npos) return true;
    if (pattern.starts_with("~/")) pattern.replace(0, 1, layout_.locations().real_home);
    if (!pattern.starts_with('/')) pattern.insert(0, "**/");
    if (pattern.ends_with('/')) pattern += "**";
    using enum config::Glob::Case;
    return pattern.size() > config::limits::pattern_bytes ||
           config::Glob(pattern, any_case ? ignored : exact)
               .matches(repository_->directory.native());
  }

  void read(const Path& file, std::size_t index, bool in_force, int level) {
    if (level > most_include_levels) return;
    workspace::Plan& plan = layout_.plan().workspace;
    const auto& writable = layout_.plan().writable;
    const sys::ResolvedPath route = sys::ResolvedPath::of(file);
    if (sys::is_within_any(route.end, writable) || route.has_link_in(writable))
      plan.user_git_files.push_back(file);
    const auto entries = workspace::git::parse_config(read_dotfile(layout_, file));
    if (!entries) {
      layout_.plan().user_setup.missing(config::display_path(file, layout_.locations()),
                                        "it does not parse", "`git config --list` names the line");
    }
    for (Entry entry : entries.value_or(Config())) {
      if (in_force) in_force_.push_back(entry);
      if (entry.is_one_of("core.hookspath") && entry.value)
        plan.user_hook_paths.push_back(*entry.value);
      if (entry.is_one_of("remote.*.url")) plan.user_remotes.push_back(*entry.subsection);
      if (!entry.is_one_of("include.path includeif.*.path")) {
        files_[index].entries.push_back(std::move(entry));
        continue;
      }
      const Path included = config::expand_path(entry.value.value_or(""), layout_.locations().home,
                                                file.parent_path());
      if (!entry.subsection) {
        read(included, index, in_force, level + 1);
        continue;
      }
      const bool holds = in_force && holds_here(*entry.subsection);
      entry.value = include_path(files_.size());
      files_[index].entries.push_back(std::move(entry));
      files_.push_back({{}, holds});
      read(included, files_.size() - 1, holds, level + 1);
    }
  }

  void decide_on_signing() {
    const std::string format = last_value(in_force_, "gpg.format").value_or("openpgp");
    const std::string channel = format == "ssh" ? "ssh-agent" : "gpg-agent";
    signs_ = format != "x509" && settings_.has_feature(channel);
    // A package manager makes no commits of the user's.
    const bool commits = settings_.profile.active.empty() || settings_.profile.credentials;
    if (!repository_ || !(is_on(in_force_, "commit.gpgsign") || is_on(in_force_, "tag.gpgsign")))
      return;
    config::UserSetup& setup = layout_.plan().user_setup;
    if (signs_) {
      setup.carried("git's signing", "through your " + channel);
    } else if (commits) {
      setup.missing("git's signing", "your key stays outside, so commits made here are unsigned",
                    format == "x509" ? "sign them on the host: git rebase --force-rebase"
                                     : "run with --with " + channel);
    }
  }

  /// For a key's file, its public half, which has ssh-keygen ask the agent.
  std::string signing_key(const std::string& named) {
    Path file = git_path(layout_, named);
    if (file.empty()) return named;
    if (file.extension() != ".pub") file += ".pub";
    const std::string text = read_dotfile(layout_, file);
    const auto words = sys::split(sys::trim(text), ' ');
    if (words.size() > 1 && words[1].starts_with("AAAA"))
      return fmt::format("key::{} {}", words[0], words[1]);
    layout_.plan().user_setup.missing(
        "git's signing key " + named, "its public half is not beside it",
        fmt::format("write that with: ssh-keygen -yf {0} >{0}.pub", named));
    return named;
  }

  bool reaches_by_ssh(std::string_view url) const {
    const auto names_it = [&](const config::Rule& rule) {
      return rule.scheme == config::Rule::Scheme::tcp && url.find(rule.host.text()) != url.npos;
    };
    return settings_.has_feature("ssh-agent") &&
           (settings_.network.mode == config::Mode::all ||
            std::ranges::any_of(settings_.network.allow, names_it));
  }

  /// A rewrite to ssh would only break a URL that works.
  bool keeps_rewrite(const Entry& entry, bool in_force) {
    const std::string& target = *entry.subsection;
    if (is_ssh_url(target)) return reaches_by_ssh(target);
    if (!config::holds_token(target + ' ' + entry.value.value_or(""))) return true;
    if (in_force && settings_.network.has_egress() && !settings_.has_feature("github")) {
      layout_.plan().user_setup.missing("one of git's url.*.insteadOf settings", "it holds a token",
                                        R"(run with --with github, or bind it under "secrets")");
    }
    return false;
  }

  /// Adapts `entry`, and shows what it names. False if it stays outside.
  bool carry(Entry& entry, bool in_force) {
    const std::string value = entry.value.value_or("");
    if (entry.is_one_of("url.*.insteadof url.*.pushinsteadof"))
      return keeps_rewrite(entry, in_force);
    const bool is_secret = entry.is_one_of("secrets.patterns") && is_literal_pattern(value);
    if (in_force && is_secret) {
      layout_.plan().user_setup.blocking(
          "one of git's secrets.patterns", "it spells out a secret",
          "move it to a file, and name that with: git secrets --add-provider --global -- cat FILE");
    }
    if (entry.is_one_of("hook.*.command") && config::code_holds_token(value)) {
      if (in_force) {
        layout_.plan().user_setup.blocking("the git hook " + *entry.subsection,
                                           "its command holds a token",
                                           "have it read the token from a file");
      }
      return false;
    }
    if (is_secret || config::has_url_credentials(value)) return false;
    if (entry.is_one_of(signing_settings)) {
      if (signs_ && entry.is_one_of("user.signingkey")) entry.value = signing_key(value);
      return signs_;
    }
    if (entry.is_one_of("commit.template gpg.*.allowedsignersfile gpg.*.revocationfile")) {
      const Path file = git_path(layout_, value);
      if (file.empty() || is_exposed(file)) return true;
      const std::string content = read_dotfile(layout_, file);
      entry.value = fmt::format("/run/devbox/git-{}-{}", entry.key, ++copies_);
      layout_.provide(*entry.value, content);
      return true;
    }
    // A file that a sandbox can write must not choose what the next one sees.
    if (layout_.plan().workspace.user_git_files.empty()) {
      const Path path = git_path(layout_, value);
      if (entry.is_one_of("core.hookspath")) add_git_hooks(layout_, host_, path, in_force);
      if (entry.is_one_of("init.templatedir") && !path.empty()) add_template(path);
      // Its event is another setting, so it may be one that refuses.
      if (entry.is_one_of("hook.*.command"))
        follow_git_hook(layout_, host_, *entry.subsection, config::shell_words(value), in_force);
    } else if (in_force && entry.is_one_of("core.hookspath") && check_hooks_.empty()) {
      check_hooks_ = value;
    }
    return entry.is_one_of(preferences) || entry.is_one_of(safety_settings);
  }

  void add_template(const Path& directory) {
    if (sys::is_within_any(directory, layout_.plan().writable)) return;
    const std::vector<Path> withheld = withheld_in(layout_, directory);
    if (!layout_.show(directory)) return;
    cover_withheld(layout_, withheld, directory);
    add_git_hooks(layout_, host_, directory / "hooks", false);
  }

  bool is_exposed(const Path& file) const {
    return sys::is_within_any(file, layout_.plan().writable) ||
           !layout_.plan().workspace.user_git_files.empty();
  }

  std::string portable_text(File& file) {
    Config kept;
    for (Entry& entry : file.entries) {
      if (entry.is_one_of("includeif.*.path") || carry(entry, file.in_force)) kept.push_back(entry);
    }
    return workspace::git::write_config(kept);
  }

  std::string own_text() const {
    const std::string mask_filter(workspace::mask_filter);
    const std::string refuse_masked =
        "if git cat-file -e :0:%f 2>/dev/null; then cat; else "
        "! echo devbox: git cannot record %f, which is masked: leave it out >&2; fi";
    // `git gc` would fail on the logs of work trees that are out of sight, and so read-only, or
    // take such work trees for deleted. Expiry is left to the host.
    Config own{{"gc", {}, "reflogexpire", "never"},
               {"gc", {}, "reflogexpireunreachable", "never"},
               {"gc", {}, "worktreepruneexpire", "never"},
               // In the background it would be killed at exit, and leave its lock.
               {"gc", {}, "autodetach", "false"},
               {"maintenance", {}, "autodetach", "false"},
               {"filter", mask_filter, "clean", refuse_masked},
               {"filter", mask_filter, "smudge", "cat"},
               {"filter", mask_filter, "required", "true"}};
    if (settings_.has_feature("github") && !reaches_by_ssh("github.com")) {
      for (const char* ssh :
           {"git@github.com:", "ssh://git@github.com/", "ssh://git@github.com:22/",
            "ssh://git@ssh.github.com:443/", "git+ssh://git@github.com/"})
        own.push_back({"url", "https://github.com/", "insteadof", ssh});
    }
    return workspace::git::write_config(own);
  }

  void copy(const char* key, const Path& directory, const char* name) {
    const Path& home = layout_.locations().home;
    const auto chosen = last_value(in_force_, key);
    const Path file = chosen ? config::expand_path(*chosen, home, home) : directory / name;
    const std::string content = read_dotfile(layout_, file);
    layout_.provide_head(Path(".config/git") / name, content.empty() ? content : content + '\n');
  }

  Layout& layout_;
  const config::Settings& settings_;
  const Environment& host_;
  const std::optional<workspace::git::Repository> repository_;
  std::vector<File> files_{1};
  /// The user's settings that apply in the project, then the repository's on signing.
  Config in_force_;
  std::string check_hooks_;  ///< A `core.hooksPath` that the project has a say in.
  bool signs_ = false;
  int copies_ = 0;
};

}  // namespace

void add_git_settings(Layout& layout, const config::Settings& settings, const Environment& host) {
  const Path directory = layout.locations().user_config.parent_path().parent_path() / "git";
  std::vector<Path> files = {directory / "config", layout.locations().home / ".gitconfig"};
  if (host.contains("GIT_CONFIG_GLOBAL")) files = {host.at("GIT_CONFIG_GLOBAL")};
  GitSettings(layout, settings, host).add(files, directory);
}

}  // namespace devbox::sandbox
