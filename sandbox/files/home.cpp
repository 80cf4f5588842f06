#include "sandbox/files/home.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "config/locations.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox {
namespace {

using sys::Descriptor;
using sys::Links;
using sys::Path;

struct stat status_of(int directory, const Path& name) {
  struct stat status{};
  ::fstatat(directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW);
  return status;
}

/// Frees `name`, and keeps what was there under another one if it can hold data.
void make_way(int directory, const Path& name) {
  const struct stat status = status_of(directory, name);
  if (status.st_mode == 0 || ::unlinkat(directory, name.c_str(), AT_REMOVEDIR) == 0) return;
  if (S_ISDIR(status.st_mode) || (S_ISREG(status.st_mode) && status.st_size > 0)) {
    const std::string aside = fmt::format("{}.{}", name.native(), config::new_run_id());
    ::renameat(directory, name.c_str(), directory, aside.c_str());
  } else {
    ::unlinkat(directory, name.c_str(), 0);
  }
}

/// The sandbox may have taken the owner's permissions away.
void regain(int directory, const Path& name, mode_t mode) {
  if ((mode & S_IRWXU) == S_IRWXU) return;
  std::ignore =
      ::fchmodat(directory, name.c_str(), (mode & ALLPERMS) | S_IRWXU, AT_SYMLINK_NOFOLLOW);
}

/// Unlike `sys::replace_file` this does not wait for the disk: the next launch writes it anew.
bool write_file(int directory, const Path& name, std::string_view content) {
  const Descriptor old = sys::open_at(directory, name, O_RDONLY, Links::refuse);
  if (old && sys::read_all(old.get(), content.size()) == content) return true;
  const std::string draft = fmt::format(".devbox-{}.tmp", config::new_run_id());
  const Descriptor file =
      sys::open_at(directory, draft, O_WRONLY | O_CREAT | O_EXCL, Links::refuse, 0600);
  return file && sys::write_all(file.get(), content) &&
         ::renameat(directory, draft.c_str(), directory, name.c_str()) == 0;
}

bool write_link(int directory, const Path& name, const std::string& text) {
  std::array<char, PATH_MAX> old{};
  if (::readlinkat(directory, name.c_str(), old.data(), old.size() - 1) > 0 && text == old.data()) {
    return true;
  }
  make_way(directory, name);
  return ::symlinkat(text.c_str(), directory, name.c_str()) == 0 || errno == EEXIST;
}

}  // namespace

PrivateHome::PrivateHome(const Path& directory, const std::vector<HomeEntry>& entries)
    : directory_(directory) {
  sys::make_private_directories(directory);
  regain(AT_FDCWD, directory, status_of(AT_FDCWD, directory).st_mode);
  root_ = sys::open_at(AT_FDCWD, directory, O_PATH | O_DIRECTORY, Links::refuse);
  // Beside the home, where the sandbox cannot hold it.
  lock_ =
      sys::open_at(AT_FDCWD, directory.native() + ".lock", O_RDONLY | O_CREAT, Links::refuse, 0600);
  if (!root_ || !lock_) sys::throw_errno("cannot open " + directory.native());
  ::flock(lock_.get(), LOCK_SH);
  for (const HomeEntry& entry : entries) put(entry);
  at_start_ = sys::children_of(directory);
}

Descriptor PrivateHome::open_directory(const Path& relative) const {
  Descriptor at = sys::open_at(root_.get(), ".", O_PATH, Links::refuse);
  for (const Path& name : relative) {
    if (const mode_t mode = status_of(at.get(), name).st_mode; S_ISDIR(mode)) {
      regain(at.get(), name, mode);
    } else {
      if (mode != 0) make_way(at.get(), name);
      ::mkdirat(at.get(), name.c_str(), 0700);
    }
    at = sys::open_at(at.get(), name, O_PATH | O_DIRECTORY, Links::refuse);
    if (!at) sys::throw_errno("cannot create " + (directory_ / relative).native());
  }
  return at;
}

void PrivateHome::put(const HomeEntry& entry) {
  using Kind = HomeEntry::Kind;
  const Descriptor parent =
      open_directory(entry.kind == Kind::directory ? entry.path : entry.path.parent_path());
  if (entry.kind == Kind::directory) return;
  const Path name = entry.path.filename();
  const mode_t mode = status_of(parent.get(), name).st_mode;
  bool done = true;
  if (entry.kind == Kind::link) {
    done = write_link(parent.get(), name, entry.content);
  } else if (entry.kind == Kind::file || !S_ISREG(mode)) {
    if (mode != 0 && !S_ISREG(mode)) make_way(parent.get(), name);
    done = entry.kind == Kind::mount_point
               ? ::mknodat(parent.get(), name.c_str(), S_IFREG | 0600, 0) == 0 || errno == EEXIST
               : write_file(parent.get(), name, entry.content);
  }
  if (!done) sys::throw_errno("cannot write " + (directory_ / entry.path).native());
  if (entry.kind == Kind::mount_point) mount_points_.push_back(entry.path);
}

std::vector<std::string> PrivateHome::finish() {
  // Removing a mount point would take the mount from a run that is still going.
  if (::flock(lock_.get(), LOCK_EX | LOCK_NB) == 0) {
    for (const Path& path : mount_points_) {
      const Descriptor parent =
          sys::open_at(root_.get(), "." / path.parent_path(), O_PATH, Links::refuse);
      if (status_of(parent.get(), path.filename()).st_size != 0) continue;
      ::unlinkat(parent.get(), path.filename().c_str(), 0);
    }
  }
  lock_.reset();
  std::vector<std::string> names;
  for (const Path& path : sys::children_of(directory_)) {
    const std::string name = path.filename();
    const bool known = std::binary_search(at_start_.begin(), at_start_.end(), path);
    if (!known && !name.starts_with('.') && name != "go") names.push_back(name);
  }
  return names;
}

}  // namespace devbox::sandbox
