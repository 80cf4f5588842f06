#include "workspace/git/lock_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace devbox::workspace::git {

LockFile::LockFile(const sys::Path& file)
    : name_(file.filename().native() + ".lock"),
      directory_(sys::open_at(AT_FDCWD, file.parent_path(), O_PATH, sys::Links::refuse)) {
  // As long as git itself waits for a lock on a reference (`core.filesRefLockTimeout`).
  for (int tries = 100; ::mknodat(directory_.get(), name_.c_str(), S_IFREG | 0600, 0) < 0;
       ::usleep(1000)) {
    if (errno == EEXIST && --tries > 0) continue;
    directory_.reset();
    return;
  }
}

LockFile::~LockFile() {
  if (directory_) ::unlinkat(directory_.get(), name_.c_str(), 0);
}

}  // namespace devbox::workspace::git
