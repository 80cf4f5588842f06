#include "workspace/git/vetting.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>
#include <utility>

#include "sys/text.hpp"
#include "workspace/rules/secret_text.hpp"

namespace devbox::workspace::git {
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

/// An https or ssh URL without credentials, which names no program and no path of the host.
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

/// The entry as the sandbox sees it, if at all.
std::optional<Entry> as_shown(Entry entry) {
  // The proxy and the monitor are the host's, and out of reach.
  if (entry.is_one_of("credential.* credential.*.* http.extraheader http.*.extraheader http.proxy "
                      "http.*.proxy https.proxy remote.*.proxy core.fsmonitor") ||
      has_url_credentials(entry.subsection.value_or("")) || entry.key.ends_with("token") ||
      entry.key.ends_with("password") || entry.key.ends_with("pass") ||
      entry.key.ends_with("secret") || entry.key.ends_with("apikey")) {
    return std::nullopt;
  }
  if (!entry.value || !has_url_credentials(*entry.value)) return entry;
  std::string& value = *entry.value;
  for (auto at = value.find("://"); at != std::string::npos; at = value.find("://", at)) {
    at += 3;
    const std::size_t user_end = value.substr(at, value.find_first_of("/ \n", at) - at).rfind('@');
    if (user_end != std::string::npos) value.erase(at, user_end + 1);
  }
  return entry;
}

Config as_shown(const Config& host) {
  Config shown;
  for (const Entry& entry : host) {
    if (auto seen = as_shown(entry)) shown.push_back(*std::move(seen));
  }
  return shown;
}

Config without(Config config, const Lookup& others) {
  std::erase_if(config, [&](const Entry& entry) { return others.has(entry); });
  return config;
}

/// The changes from one config to another.
struct Changes {
  Changes(const Config& from, const Config& to)
      : removed(without(from, Lookup(to))), added(without(to, Lookup(from))) {}

  std::set<std::string> names() const {
    std::set<std::string> all;
    for (const Config* list : {&removed, &added}) {
      for (const Entry& entry : *list) all.insert(entry.name());
    }
    return all;
  }

  /// A value is replaced as a whole or not at all.
  void leave_out(const std::set<std::string>& keys) {
    for (Config* list : {&removed, &added})
      std::erase_if(*list, [&](const Entry& entry) { return keys.contains(entry.name()); });
  }

  std::string applied_to(std::string_view host) const {
    const Lookup gone(removed);
    const auto remove = [&](const Entry& entry) {
      const auto seen = as_shown(entry);
      return seen && gone.has(*seen);
    };
    return edit_config(host, remove, without(added, Lookup(as_shown(parse_config(host).value()))));
  }

  Config removed;
  Config added;
};

bool is_harmless(const Entry& entry, const Lookup& established, const Vetting& vetting) {
  const std::string value = entry.value.value_or("");
  if (entry.is_one_of(harmless)) return true;
  // In the form "FORMAT://PATH" it moves the references to any directory.
  if (entry.is_one_of("extensions.refstorage")) return consists_of(value, "");
  if (entry.is_one_of("core.worktree")) return vetting.allows_path(value);
  if (entry.is_one_of(remote_names)) {
    // The user's next push must go where it went, but a new branch may track a new remote.
    return value == "." || established.has_remote(value) ||
           (entry.key == "remote" && !established.has(entry.name()));
  }
  if (entry.is_one_of(urls)) {
    if (established.has_remote(*entry.subsection) && entry.section == "remote") return false;
    // "helper::address" runs a remote helper.
    if (value.find("::") != std::string::npos || value.starts_with('-')) return false;
    return is_network_url(value) || (value.starts_with("http://") && !has_url_credentials(value)) ||
           (value.starts_with('/') && (vetting.allows_path(value) || vetting.allows_origin(value)));
  }
  return is_switch(entry) && !entry.is_one_of(touchy) && !entry.is_one_of(programs_and_files);
}

/// Leaves out of `changes` what is not harmless to `shown`.
void keep_harmless(Changes& changes, const Config& shown, const Vetting& vetting) {
  const Lookup established(vetting.established);
  std::set<std::string> refused;
  for (const Entry& entry : changes.added) {
    if (!is_harmless(entry, established, vetting)) refused.insert(entry.name());
  }
  for (const Entry& entry : changes.removed) {
    const bool free = entry.is_one_of("branch.*.remote") || entry.is_one_of("submodule.*.url") ||
                      !established.has(entry) || is_harmless(entry, established, vetting);
    if (!free) refused.insert(entry.name());
  }
  // A remote that stays keeps all of its settings.
  for (const Entry& entry : changes.removed) {
    if (entry.is_one_of("remote.*.*") && refused.contains("remote." + *entry.subsection + ".url"))
      refused.insert(entry.name());
  }
  changes.leave_out(refused);
  // git takes a name that is no remote's for a path.
  Lookup remotes(without(shown, Lookup(changes.removed)));
  for (const Config* list : {&std::as_const(changes).added, &vetting.established}) {
    for (const Entry& entry : *list) remotes.add(entry);
  }
  for (const Entry& entry : changes.added) {
    const bool dangles =
        entry.is_one_of(remote_names)
            ? entry.value != "." && !remotes.has_remote(entry.value.value_or(""))
            : entry.is_one_of("remote.*.fetch") && !remotes.has_remote(*entry.subsection);
    if (dangles) refused.insert(entry.name());
  }
  // Nor may a remote go while a branch names it.
  for (const Entry& entry : without(shown, Lookup(changes.removed))) {
    if (entry.is_one_of(remote_names) && entry.value && !remotes.has_remote(*entry.value))
      refused.insert("remote." + *entry.value + ".url");
  }
  changes.leave_out(refused);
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

std::string shown_config(std::string_view text) {
  const auto config = parse_config(text);
  if (!config) return {};
  const Config shown = as_shown(*config);
  const auto is_suspect_comment = [](std::string_view line) {
    const std::size_t start = line.find_first_of("#;");
    return start != line.npos &&
           (holds_token(line.substr(start)) || line.find('=', start) != line.npos);
  };
  const bool plain =
      shown == *config && std::ranges::none_of(sys::split(text, '\n'), is_suspect_comment);
  return plain ? std::string(text) : write_config(shown);
}

std::optional<Vetted> vet_config(std::string_view host, std::string_view wanted,
                                 const Vetting& vetting) {
  const auto before = parse_config(host);
  const auto after = parse_config(wanted);
  if (!before || !after) return std::nullopt;
  const Config shown = as_shown(*before);
  const Changes all(shown, *after);
  Changes changes = all;
  keep_harmless(changes, shown, vetting);
  const bool whole = changes.added == all.added && changes.removed == all.removed;
  // Of two values for a key the last counts, so a new order is a change too.
  const bool verbatim = whole && shown_config(host) == host &&
                        without(shown, Lookup(all.removed)) == without(*after, Lookup(all.added));
  return Vetted{verbatim ? std::string(wanted) : changes.applied_to(host), whole, changes.added};
}

std::optional<std::string> merge_config(std::string_view host, std::string_view base,
                                        std::string_view wanted, bool override) {
  const auto now = parse_config(host);
  const auto start = parse_config(base);
  const auto end = parse_config(wanted);
  if (!now || !start || !end) return std::nullopt;
  Changes changes(*start, *end);
  const Changes hosts(*start, as_shown(*now));
  if (!override) changes.leave_out(hosts.names());
  const std::set<std::string> keys = changes.names();
  const Lookup kept(*end);
  for (const Entry& entry : hosts.added) {
    if (keys.contains(entry.name()) && !kept.has(entry)) changes.removed.push_back(entry);
  }
  return changes.applied_to(host);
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

}  // namespace devbox::workspace::git
