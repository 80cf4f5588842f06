#include "sandbox/guard/quarantine.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "sandbox/guard/snapshot.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/shortage.hpp"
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

Path place_in(const Path& own, const Path& path) {
  return own / (path.filename().native().substr(0, 200) + ".quarantined");
}

sys::Descriptor open_parent(const Path& path) {
  auto parent =
      sys::open_at(AT_FDCWD, path.parent_path(), O_PATH | O_DIRECTORY, sys::Links::refuse);
  if (!parent) sys::throw_if_shortage(errno, path.native());
  return parent;
}

/// Moves `aside` to `inside` if it can, and returns where it is then.
Path stow(int parent, const Path& aside, const Path& inside) {
  // A copy, since the sandbox may still hold the file open, and the file system may be another.
  const Snapshot found = Snapshot::of(aside);
  if (found.is_link() || (found.is_file() && found.whole)) {
    if (!Snapshot::glance(inside).exists()) restore(inside, found);
    ::unlinkat(parent, aside.filename().c_str(), 0);
    return inside;
  }
  return move(parent, aside.filename(), AT_FDCWD, inside) ? inside : aside;
}

}  // namespace

std::string pasteable(const std::string& word) {
  if (sys::printable(word) == word) return sys::shell_word(word);
  std::string escaped;
  for (const char c : word) escaped.append(c == '\\' || c == '\'' ? "\\" : "") += c;
  return "$'" + sys::printable(escaped) + "'";
}

std::string restoring_command(const Path& place, const Path& origin) {
  return fmt::format("mv -T {} {}", pasteable(place), pasteable(origin));
}

Path Quarantine::place_for(const Path& path) {
  // A directory for each, so that nothing taken earlier lies on the way, and no file keeps the
  // name that made it dangerous.
  const Path own = directory_ / std::to_string(++taken_);
  sys::make_private_directories(own);
  write_own_file(own / "origin", path.native());
  return place_in(own, path);
}

void Quarantine::take(const Path& path, const std::string& detail) {
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const sys::Error& error) {
      report_.add("failures", "quarantine", error.what());
    }
  };
  const sys::Descriptor parent = open_parent(path);
  // Under this name it is harmless, whatever else fails.
  Path place = path.parent_path() / fmt::format("devbox-{}.quarantined", config::new_run_id());
  Path inside;
  attempt([&] {
    inside = place_for(path);
    write_own_file(inside.parent_path() / "aside", place.native());
  });
  if (!move(parent.get(), path.filename(), parent.get(), place.filename())) {
    if (errno == ENOENT) return;
    sys::throw_errno("cannot quarantine " + path.native());
  }
  if (!inside.empty()) attempt([&] { place = stow(parent.get(), place, inside); });
  if (place == inside) ::unlink((inside.parent_path() / "aside").c_str());
  tell(path, place, detail);
}

void Quarantine::resume() {
  for (const Path& own : sys::children_of(directory_)) {
    const Path path = read_own_file(own / "origin");
    const Path aside = read_own_file(own / "aside");
    Path place = place_in(own, path);
    if (Snapshot::glance(aside).exists()) place = stow(open_parent(aside).get(), aside, place);
    if (Snapshot::glance(place).exists()) tell(path, place, " in a run that was cut short");
  }
}

void Quarantine::keep(const Path& path, const Snapshot& file, const std::string& detail) {
  const Path place = place_for(path);
  restore(place, file);
  tell(path, place, detail);
}

void Quarantine::amend(const Path& path, const std::string& ending) {
  report_.extend(topic(), path, ending);
}

void Quarantine::tell(const Path& path, const Path& place, const std::string& detail) {
  report_.add(topic(), path,
              fmt::format("quarantined {}{}; to restore it: {}", report_.name(path), detail,
                          restoring_command(place, path)));
}

}  // namespace devbox::sandbox
