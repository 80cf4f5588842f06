#pragma once

#include <cstdint>
#include <functional>
#include <unordered_map>

#include "sys/file.hpp"

namespace devbox::sandbox {

/// inotify, by path.
class Watcher {
 public:
  /// Watches nothing if the user has no inotify instance left.
  Watcher();

  int descriptor() const { return inotify_.get(); }
  /// Whether the user's allowance of instances or watches has left any place unwatched.
  bool is_starved() const { return starved_; }

  /// For entries that appear in `directory`. False if it is watched already, or there are too many.
  bool watch_arrivals(const sys::Path& directory);
  /// For those, and for writes and removals. Never too many. False if it is watched already.
  bool watch_closely(const sys::Path& place);

  /// Hands over each waiting event with its `IN_` flags. False if some were lost.
  bool drain(const std::function<void(const sys::Path&, std::uint32_t)>& handle);

 private:
  bool watch(const sys::Path& place, std::uint32_t events);

  sys::Descriptor inotify_;
  bool starved_ = !inotify_;
  std::unordered_map<int, sys::Path> places_;
};

}  // namespace devbox::sandbox
