#include "sandbox/git/vetting.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "sandbox/files/environment.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox::git {
namespace {

constexpr std::string_view harmless =
    "core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase "
    "core.symlinks core.precomposeunicode core.autocrlf core.eol core.safecrlf core.quotepath "
    "core.whitespace core.sparsecheckout core.sparsecheckoutcone core.sharedrepository "
    "extensions.objectformat extensions.worktreeconfig "
    "extensions.relativeworktrees user.name user.email author.* committer.* color.* color.*.* "
    "init.defaultbranch pull.rebase pull.ff push.default merge.conflictstyle merge.ff "
    "diff.algorithm remote.*.fetch remote.*.tagopt remote.*.promisor remote.*.partialclonefilter "
    "remote.*.gh-resolved branch.*.merge branch.*.rebase branch.*.description "
    "branch.*.vscode-merge-base branch.*.gh-merge-base branch.*.github-pr-owner-number "
    "branch.*.github-pr-base-branch submodule.active submodule.*.active submodule.*.branch "
    "lfs.*.access receive.denycurrentbranch remote.*.prune remote.*.prunetags core.abbrev "
    "core.untrackedcache core.commentchar core.preloadindex core.compression core.longpaths "
    "gpg.format branch.sort tag.sort log.date log.decorate format.pretty column.* status.* "
    "diff.renames diff.colormoved commit.cleanup maintenance.strategy gui.geometry gui.wmstate "
    "branch.autosetuprebase branch.autosetupmerge";
constexpr std::string_view urls = "remote.*.url remote.*.pushurl submodule.*.url";
constexpr std::string_view remote_names = "branch.*.remote branch.*.pushremote remote.pushdefault";
/// Here even a number or a truth value lifts one of git's own defences.
constexpr std::string_view touchy =
    "core.* protocol.* protocol.*.* safe.* http.* http.*.* include.* includeif.*.* remote.*.* "
    "credential.* credential.*.* transfer.* fsck.* help.* extensions.* url.*.* "
    "fetch.fsckobjects receive.fsckobjects promisor.* clean.requireforce";
/// These name a program or a file, which may be called "1" or "true".
constexpr std::string_view programs_and_files =
    "alias.* alias.*.* blame.ignorerevsfile browser.*.* commit.template diff.external "
    "diff.orderfile "
    "diff.tool diff.guitool diff.*.command diff.*.textconv difftool.*.cmd difftool.*.path "
    "fetch.bundleuri filter.*.clean filter.*.smudge filter.*.process format.outputdirectory "
    "format.signaturefile gc.recentobjectshook gc.repackfilterto gitcvs.* gitcvs.*.* gpg.program "
    "gpg.*.* guitool.*.cmd hook.*.* imap.* init.templatedir instaweb.* interactive.difffilter "
    "mailmap.file man.* man.*.* merge.tool merge.guitool merge.*.driver mergetool.*.cmd "
    "mergetool.*.path lfs.storage lfs.*.path lfs.*.clean lfs.*.smudge pull.twohead pull.octopus "
    "sendemail.* sendemail.*.* sequence.editor tar.*.command trailer.*.cmd trailer.*.command "
    "uploadpack.packobjectshook user.signingkey web.browser";

bool consists_of(std::string_view text, std::string_view punctuation) {
  return !text.empty() && !text.starts_with('-') &&
         std::all_of(text.begin(), text.end(), [&](char c) {
           const char lower = sys::to_lower(c);
           return (lower >= 'a' && lower <= 'z') || (c >= '0' && c <= '9') ||
                  punctuation.find(c) != std::string_view::npos;
         });
}

bool is_remote_name(std::string_view name) { return consists_of(name, "._-") && name[0] != '.'; }

bool is_branch(std::string_view name) {
  return consists_of(name, "._-/+@#") && name.find("..") == std::string_view::npos;
}

bool is_switch(const Entry& entry) {
  const std::string value = sys::lowercase(entry.value.value_or("true"));
  return value == "true" || value == "false" || sys::parse_number(value);
}

/// Answers in logarithmic time, since a sandbox chooses how long its config is.
class Lookup {
 public:
  explicit Lookup(const Config& config) {
    for (const Entry& entry : config) add(entry);
  }
  void add(const Entry& entry) {
    names_.insert(entry.name());
    entries_.insert({entry.name(), entry.value});
  }
  bool has(const Entry& entry) const { return entries_.contains({entry.name(), entry.value}); }
  bool has(const std::string& name) const { return names_.contains(name); }
  bool has_remote(const std::string& name) const {
    return has("remote." + name + ".url") || has("remote." + name + ".pushurl");
  }

 private:
  std::set<std::string> names_;
  std::set<std::pair<std::string, std::optional<std::string>>> entries_;
};

bool is_harmless(const Entry& entry, const Lookup& before, const Lookup& now,
                 const Vetting& vetting) {
  const std::string value = entry.value.value_or("");
  if (entry.is_one_of(harmless)) return true;
  // In the form "FORMAT://PATH" it moves the references to any directory.
  if (entry.is_one_of("extensions.refstorage")) return consists_of(value, "");
  if (entry.is_one_of("core.worktree")) return vetting.allows_path(value);
  if (entry.is_one_of(remote_names)) {
    // git takes a name that is no remote's for a path.
    return !vetting.remotes || value == "." || now.has_remote(value);
  }
  if (entry.is_one_of(urls)) {
    if (!vetting.changed_urls && before.has_remote(*entry.subsection)) return false;
    // "helper::address" runs a remote helper.
    if (value.find("::") != std::string::npos || value.starts_with('-')) return false;
    return !vetting.remotes || is_network_url(value) || value.starts_with("http://") ||
           (value.starts_with('/') && (vetting.allows_path(value) || vetting.allows_origin(value)));
  }
  return is_switch(entry) && !entry.is_one_of(touchy) && !entry.is_one_of(programs_and_files);
}

/// The refspec that `git remote add` writes, for all branches or for one.
bool is_own_refspec(const std::string& remote, std::string_view refspec) {
  constexpr std::string_view heads = "+refs/heads/";
  if (!refspec.starts_with(heads)) return false;
  const std::string branch(refspec.substr(heads.size(), refspec.find(':') - heads.size()));
  return (branch == "*" || is_branch(branch)) &&
         refspec == std::string(heads) + branch + ":refs/remotes/" + remote + '/' + branch;
}

/// Whether `line` has only the quoted options that `git am` itself saves for `git apply`. Another,
/// `--build-fake-ancestor`, writes to any path.
bool are_am_options(std::string_view line) {
  constexpr auto known = std::to_array<std::string_view>(
      {"--whitespace=", "--ignore-", "--directory=", "--exclude=", "--include=", "--reject", "-C",
       "-p"});
  const auto pieces = sys::split(line, '\'');
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const auto begins = [&](std::string_view option) { return pieces[i].starts_with(option); };
    if (i % 2 == 0 ? !sys::trim(pieces[i]).empty() : std::ranges::none_of(known, begins))
      return false;
  }
  return pieces.size() % 2 == 1;
}

bool is_harmful_step(std::string_view file, std::string_view text) {
  if (file == "apply-opt") return !are_am_options(text);
  // git runs "git-merge-STRATEGY", which is a path if the strategy has a slash.
  if (!file.ends_with("todo")) return text.find('/') != std::string_view::npos;
  const std::string_view word = text.substr(0, text.find_first_of(" \t\r"));
  return word == "x" || word.starts_with("exec");
}

}  // namespace

bool is_network_url(std::string_view url) {
  if (!consists_of(url, "._-/:@~%+") || has_url_credentials(url) ||
      url.find("::") != std::string_view::npos || url.find("@-") != std::string_view::npos) {
    return false;
  }
  for (const std::string_view scheme : {"https://", "ssh://"}) {
    if (!url.starts_with(scheme)) continue;
    url.remove_prefix(scheme.size());
    return consists_of(url.substr(0, url.find('/')), "._-:@");
  }
  // The form "user@host:path".
  const std::size_t colon = url.find(':');
  return colon != std::string_view::npos && url.find("://") == std::string_view::npos &&
         consists_of(url.substr(0, colon), "._-@");
}

Config without_credentials(Config config) {
  std::erase_if(config, [](const Entry& entry) {
    return entry.is_one_of("credential.* credential.*.* http.extraheader http.*.extraheader") ||
           has_url_credentials(entry.subsection.value_or("")) || entry.key.ends_with("token") ||
           entry.key.ends_with("password") || entry.key.ends_with("pass");
  });
  for (Entry& entry : config) {
    if (!entry.value || !has_url_credentials(*entry.value)) continue;
    std::string& value = *entry.value;
    for (auto at = value.find("://"); at != std::string::npos; at = value.find("://", at)) {
      at += 3;
      const std::size_t user_end =
          value.substr(at, value.find_first_of("/ \n", at) - at).rfind('@');
      if (user_end != std::string::npos) value.erase(at, user_end + 1);
    }
  }
  return config;
}

Config as_shown(const Config& host) {
  Config shown = without_credentials(host);
  // It would displace the file that keeps masked files out of git.
  std::erase_if(shown, [](const Entry& entry) { return entry.is_one_of("core.excludesfile"); });
  return shown;
}

Config undo_harm(const Config& before, const Config& now, const Vetting& vetting) {
  const Lookup earlier(before);
  const Lookup present(now);
  Config kept;
  std::set<std::string> undone;
  for (const Entry& entry : now) {
    if (earlier.has(entry) || is_harmless(entry, earlier, present, vetting)) {
      kept.push_back(entry);
    } else {
      undone.insert(entry.name());
    }
  }
  for (const Entry& entry : before) {
    if (undone.contains(entry.name()) && !present.has(entry)) kept.push_back(entry);
  }
  return kept;
}

Config merge(const Config& start, Config inside, const Config& host) {
  const Lookup old(start);
  const Lookup outside(host);
  const Lookup own(inside);
  std::erase_if(inside, [&](const Entry& entry) { return old.has(entry) && !outside.has(entry); });
  std::copy_if(host.begin(), host.end(), std::back_inserter(inside),
               [&](const Entry& entry) { return !old.has(entry) && !own.has(entry); });
  return inside;
}

Carried carry_over(const Config& start, const Config& inside, const Config& host) {
  const Lookup old(start);
  const Lookup outside(host);
  Lookup reachable(host);
  Config added;
  std::copy_if(inside.begin(), inside.end(), std::back_inserter(added),
               [&](const Entry& entry) { return !old.has(entry) && !outside.has(entry); });

  Carried result;
  Lookup carried({});
  const auto take = [&](std::string_view pattern, const auto& fits) {
    std::erase_if(added, [&](const Entry& entry) {
      if (!entry.is_one_of(pattern) || !entry.value || outside.has(entry.name()) ||
          old.has(entry.name()) || !fits(*entry.subsection, *entry.value)) {
        return false;
      }
      result.entries.push_back(entry);
      reachable.add(entry);
      carried.add(entry);
      return true;
    });
  };
  take("remote.*.url", [&](const std::string& name, const std::string& url) {
    return is_remote_name(name) && !reachable.has_remote(name) && is_network_url(url);
  });
  take("remote.*.fetch", [&](const std::string& name, const std::string& refspec) {
    return carried.has_remote(name) && is_own_refspec(name, refspec);
  });
  take("branch.*.remote", [&](const std::string& branch, const std::string& remote) {
    return is_branch(branch) && reachable.has_remote(remote);
  });
  take("branch.*.merge", [&](const std::string& branch, const std::string& upstream) {
    return carried.has("branch." + branch + ".remote") && upstream.starts_with("refs/heads/") &&
           is_branch(upstream);
  });
  std::stable_sort(result.entries.begin(), result.entries.end(), [](auto& left, auto& right) {
    return std::tie(right.section, left.subsection) < std::tie(left.section, right.subsection);
  });
  for (const Entry& entry : added) result.dropped.push_back(entry.name());
  Lookup seen(inside);
  for (const Entry& entry : start) {
    if (seen.has(entry.name()) || !outside.has(entry.name())) continue;
    result.removed.push_back(entry.name());
    seen.add(entry);
  }
  return result;
}

std::string without_commands(std::string_view name, std::string_view before, std::string_view now) {
  const auto earlier = sys::split(before, '\n');
  std::string kept;
  for (const std::string_view line : sys::split(now, '\n')) {
    const bool runs = is_harmful_step(name, sys::trim(line));
    if (runs && std::find(earlier.begin(), earlier.end(), line) == earlier.end()) continue;
    kept.append(line) += '\n';
  }
  if (!kept.empty()) kept.pop_back();
  return kept;
}

}  // namespace devbox::sandbox::git
