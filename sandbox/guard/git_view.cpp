#include "sandbox/guard/git_view.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "sandbox/git/vetting.hpp"
#include "sandbox/guard/snapshot.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

const Path copies_inside = "/run/devbox/git";

/// A pattern of gitignore(5) for one path. It has no white space, which attributes cannot take.
std::string pattern_for(const Path& relative) {
  std::string pattern = "/";
  for (const char c : relative.native()) {
    if (c == '*' || c == '?' || c == '[' || c == '\\') pattern += '\\';
    pattern += static_cast<unsigned char>(c) <= ' ' ? '?' : c;
  }
  return pattern;
}

std::vector<std::string> patterns_for(const Site& site, const std::vector<Path>& paths) {
  std::vector<std::string> patterns;
  for (const Path& path : paths) {
    const auto repository = site.repository_of(path);
    const Path base = repository ? repository->work_tree : site.root_of(path);
    if (base.empty()) continue;
    patterns.push_back(pattern_for(path.lexically_relative(base)));
    // `git init` may yet make any directory on the way a work tree. A pattern holds in every
    // repository, so only a name that is masked everywhere gets these.
    const std::string name = path.filename();
    if (repository || !(is_secret_name(name) || site.hide.matches({}, name))) continue;
    for (Path at = path.parent_path(); at != base && sys::is_within(at, base);
         at = at.parent_path()) {
      patterns.push_back(pattern_for(path.lexically_relative(at)));
    }
  }
  return patterns;
}

/// Holds git's own lock on a config file.
class ConfigLock {
 public:
  explicit ConfigLock(const Path& path)
      : parent_(sys::open_at(AT_FDCWD, path.parent_path(), O_PATH, sys::Links::refuse)) {
    // As long as git itself waits for a lock on refs.
    for (int tries = 100; ::mknodat(parent_.get(), name, S_IFREG | 0600, 0) < 0; ::usleep(10'000)) {
      if (errno != EEXIST || --tries == 0) sys::throw_errno("cannot lock " + path.native());
    }
  }
  ConfigLock(const ConfigLock&) = delete;
  ~ConfigLock() { ::unlinkat(parent_.get(), name, 0); }

 private:
  static constexpr const char* name = "config.lock";
  sys::Descriptor parent_;
};

}  // namespace

void keep_out_of_git(Site& site, const std::vector<Path>& masked,
                     const std::vector<Path>& untracked) {
  std::string ignore = site.excludes;
  std::string attributes = site.plan.user_attributes + '\n';
  for (const std::string& pattern : patterns_for(site, untracked)) ignore += pattern + '\n';
  for (const std::string& pattern : patterns_for(site, masked)) {
    // An editor's drafts are masked as they appear.
    for (const char* ending : {"", "~", ".sw[a-p]", ".tmp*"}) ignore += pattern + ending + '\n';
    attributes += pattern + " filter=devbox-mask\n";
  }
  if (ignore.empty()) return;
  // A mask is read-only. git reads it as what the index holds, and fails to add it if that is
  // nothing, so neither `add --force` nor a failed checkout can record it.
  const Path inside = Path(guard_git_settings).parent_path();
  const git::Config settings = {
      {"core", {}, "excludesfile", inside / "ignore"},
      {"core", {}, "attributesfile", inside / "attributes"},
      {"filter", "devbox-mask", "clean",
       "if [ -w %f ] || [ ! -e %f ]; then cat; else git cat-file blob :0:%f 2>/dev/null || "
       "! echo devbox: git cannot record %f, which is masked: leave it out >&2; fi"},
      {"filter", "devbox-mask", "smudge", "cat"},
      {"filter", "devbox-mask", "required", "true"}};
  Path& directory = site.git_settings;
  if (directory.empty()) directory = site.mounter->share(inside, Mounter::Access::read);
  write_own_file(directory / "ignore", site.plan.user_ignore + '\n' + ignore);
  write_own_file(directory / "attributes", attributes);
  write_own_file(directory / Path(guard_git_settings).filename(), git::write_config(settings));
}

bool PrivateConfigs::cover(const Path& path, std::string_view content) {
  if (!copies_.contains(path)) {
    auto config = git::parse_config(content);
    if (!config) return false;
    if (directory_.empty())
      directory_ = site_.mounter->share(copies_inside, Mounter::Access::write);
    Copy copy{fmt::format("config-{}", copies_.size()), git::as_shown(*config)};
    // It would displace the file that keeps masked files out of git, which takes its rules over.
    if (const auto named = git::last_value(*config, "core.excludesfile")) {
      const Path file = config::expand_path(*named, site_.plan.locations.real_home,
                                            path.parent_path().parent_path());
      site_.excludes += git::read_plain(file).value_or("") + '\n';
    }
    restore(directory_ / copy.name, {S_IFREG | 0644, git::write_config(copy.start)});
    copies_[path] = std::move(copy);
  }
  if (sys::is_within_any(path, site_.plan.forked)) return true;
  // git replaces its config by renaming, which fails on a mount but follows a link.
  site_.mounter->redirect(path, copies_inside / copies_[path].name);
  return true;
}

void PrivateConfigs::follow(const Path& path, std::string_view content) {
  const auto found = copies_.find(path);
  const auto host = git::parse_config(content);
  if (found == copies_.end() || !host) return;
  Copy& copy = found->second;
  const git::Config shown = git::as_shown(*host);
  if (shown == copy.start) return;
  const auto inside = git::parse_config(Snapshot::of(directory_ / copy.name).content);
  if (!inside) return;
  restore(directory_ / copy.name,
          {S_IFREG | 0644, git::write_config(git::merge(copy.start, *inside, shown))});
  copy.start = shown;
}

void PrivateConfigs::carry(const Path& path, const Copy& copy) {
  const auto inside = git::parse_config(Snapshot::of(directory_ / copy.name).content);
  if (!inside || *inside == copy.start) return;
  if (!site_.is_writable(path)) throw sys::Error("it is read-only");
  const ConfigLock lock(path);
  Snapshot file = Snapshot::of(path);
  auto host = git::parse_config(file.content);
  if (!file.is_file() || !file.whole || !host) throw sys::Error("it cannot be read");
  host->insert(host->end(), site_.plan.user_git.begin(), site_.plan.user_git.end());

  const git::Carried carried = git::carry_over(copy.start, *inside, *host);
  const std::string name = site_.report.name(path);
  if (!carried.entries.empty()) {
    // A last line that ends in a backslash continues on the next.
    if (!file.content.ends_with('\n')) file.content += '\n';
    if (file.content.ends_with("\\\n")) file.content += '\n';
    file.content += git::write_config(carried.entries);
    restore(path, file);
  }
  for (const git::Entry& entry : carried.entries) {
    if (entry.key == "fetch" || entry.key == "merge") continue;
    site_.report.add("git settings", name + entry.name(),
                     fmt::format("added to {}: {} = {}", name, entry.name(), *entry.value));
  }
  if (!carried.dropped.empty()) {
    site_.report.add("dropped settings", name,
                     fmt::format("not kept in {}: {}", name, Report::list(carried.dropped)));
  }
  if (!carried.removed.empty()) {
    site_.report.add("removed settings", name,
                     fmt::format("not removed from {}: {}", name, Report::list(carried.removed)));
  }
}

void PrivateConfigs::finish() {
  for (const auto& [path, copy] : copies_) {
    try {
      carry(path, copy);
    } catch (const sys::Error& error) {
      site_.report.add(
          "dropped settings", path,
          fmt::format("changes to {} are not kept: {}", site_.report.name(path), error.what()));
    }
  }
}

}  // namespace devbox::sandbox
