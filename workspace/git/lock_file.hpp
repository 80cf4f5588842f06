#pragma once

#include "sys/file.hpp"

namespace devbox::workspace::git {

/// Holds git's own lock on one of its files, if it could get it in a moment.
class LockFile {
 public:
  explicit LockFile(const sys::Path& file);
  LockFile(const LockFile&) = delete;
  LockFile& operator=(const LockFile&) = delete;
  ~LockFile();

  explicit operator bool() const { return static_cast<bool>(directory_); }

 private:
  std::string name_;
  sys::Descriptor directory_;
};

}  // namespace devbox::workspace::git
