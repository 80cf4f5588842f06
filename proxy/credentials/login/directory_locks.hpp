#pragma once

#include <vector>

#include "sys/file.hpp"

namespace devbox::proxy::credentials {

/// Locks as agents written for Node take them: a lock is a directory, its holder keeps renewing the
/// modification time, and one that has not been renewed for a minute is left from a crash.
class DirectoryLocks {
 public:
  explicit DirectoryLocks(std::vector<sys::Path> paths) : paths_(std::move(paths)) {}
  DirectoryLocks(const DirectoryLocks&) = delete;
  DirectoryLocks& operator=(const DirectoryLocks&) = delete;
  ~DirectoryLocks() { release(); }

  /// Takes all of them, or none if one is held. Never waits. Throws if one cannot be made.
  [[nodiscard]] bool try_take();
  /// To be called every few seconds while they are held.
  void renew() const;

 private:
  void release();

  std::vector<sys::Path> paths_;
  std::size_t held_ = 0;
};

}  // namespace devbox::proxy::credentials
