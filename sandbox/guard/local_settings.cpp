#include "sandbox/guard/local_settings.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "sandbox/files/claude.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox {

LocalSettings::LocalSettings(Site& site)
    : site_(site),
      active_(site.plan.private_claude_settings),
      path_(site.plan.locations.project / ".claude/settings.local.json"),
      copy_(site.files.state / "claude-settings.local.json") {
  if (!active_) return;
  lock_ = sys::open_at(AT_FDCWD, copy_.native() + ".lock", O_RDONLY | O_CREAT, sys::Links::follow,
                       0600);
  ::flock(lock_.get(), LOCK_SH);
  const mode_t parent = Snapshot::glance(path_.parent_path()).mode;
  if (sys::is_present(copy_) && !Snapshot::glance(path_).exists() &&
      (parent == 0 || S_ISDIR(parent))) {
    restore(path_, {S_IFREG | 0644, std::string(placeholder)});
  }
}

void LocalSettings::cover(const Snapshot& host) {
  if (!sys::is_present(copy_)) {
    std::string content(placeholder);
    try {
      content = claude_settings_without_secrets(host.content);
    } catch (const sys::Error& error) {
      site_.report.add("failures", path_,
                       site_.report.name(path_) + " is left out: " + error.what());
    }
    write_own_file(copy_, content);
  }
  site_.mounter->bind(copy_, path_, Mounter::Access::write);
}

void LocalSettings::adopt(const Snapshot& made) {
  write_own_file(copy_, made.content);
  // Mounted first, so that the sandbox never reads the placeholder.
  cover(made);
  overwrite(path_, placeholder);
  site_.report.add(
      "private settings", path_,
      site_.report.name(path_) + " is kept for the sandbox alone, in " + copy_.native());
}

void LocalSettings::finish() {
  if (!active_ || ::flock(lock_.get(), LOCK_EX | LOCK_NB) < 0) return;
  if (Snapshot::of(path_).content != placeholder) return;
  const auto remove = [](const sys::Path& path, int flags) {
    const auto parent = sys::open_at(AT_FDCWD, path.parent_path(), O_PATH, sys::Links::refuse);
    ::unlinkat(parent.get(), path.filename().c_str(), flags);
  };
  remove(path_, 0);
  remove(path_.parent_path(), AT_REMOVEDIR);
}

}  // namespace devbox::sandbox
