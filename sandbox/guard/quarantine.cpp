#include "sandbox/guard/quarantine.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "sandbox/guard/snapshot.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using sys::Path;

bool move(int parent, const Path& name, int to_parent, const Path& to) {
  const auto attempt = [&] { return ::renameat(parent, name.c_str(), to_parent, to.c_str()) == 0; };
  if (attempt()) return true;
  struct stat status{};
  if (errno != EACCES || ::fstat(parent, &status) < 0) return false;
  // The sandbox has taken the directory's permissions away.
  ::chmod(fmt::format("/proc/self/fd/{}", parent).c_str(), (status.st_mode & ALLPERMS) | S_IRWXU);
  return attempt();
}

}  // namespace

Path Quarantine::place_for(const Path& path) {
  // A directory for each, so that nothing taken earlier lies on the way, and no file keeps the
  // name that made it dangerous.
  const Path own = directory_ / std::to_string(++taken_);
  sys::make_private_directories(own);
  write_own_file(own / "origin", path.native());
  return own / (path.filename().native().substr(0, 200) + ".quarantined");
}

void Quarantine::take(const Path& path, const std::string& detail) {
  const sys::Descriptor parent =
      sys::open_at(AT_FDCWD, path.parent_path(), O_PATH | O_DIRECTORY, sys::Links::refuse);
  const Path name = path.filename();
  // Under this name it is harmless, whatever else fails.
  const Path aside = fmt::format("devbox-{}.quarantined", config::new_run_id());
  if (!move(parent.get(), name, parent.get(), aside)) {
    if (errno == ENOENT) return;
    sys::throw_errno("cannot quarantine " + path.native());
  }
  Path place = path.parent_path() / aside;
  try {
    const Path inside = place_for(path);
    // A copy, since the sandbox may still hold the file open, and the file system may be another.
    const Snapshot found = Snapshot::of(place);
    if (found.is_link() || (found.is_file() && found.whole)) {
      restore(inside, found);
      ::unlinkat(parent.get(), aside.c_str(), 0);
      place = inside;
    } else if (move(parent.get(), aside, AT_FDCWD, inside)) {
      place = inside;
    }
  } catch (const sys::Error& error) {
    report_.add("failures", "quarantine", error.what());
  }
  report_.add(fmt::format("in {}", directory_.native()), path,
              fmt::format("quarantined {}{}; to restore it: mv -T {} {}", report_.name(path),
                          detail, sys::shell_word(place.native()), sys::shell_word(path.native())));
}

}  // namespace devbox::sandbox
