#include "sandbox/guard/watcher.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>

#include "config/limits.hpp"

namespace devbox::sandbox {
namespace {

constexpr std::uint32_t arrivals = IN_CREATE | IN_MOVED_TO;

}  // namespace

Watcher::Watcher() : inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

bool Watcher::watch(const sys::Path& place, std::uint32_t events) {
  const int id =
      ::inotify_add_watch(inotify_.get(), place.c_str(), events | IN_MASK_ADD | IN_DONT_FOLLOW);
  if (id < 0 && (errno == ENOSPC || errno == ENOMEM)) starved_ = true;
  // A directory that has moved keeps its watch, which takes on the new path.
  return id >= 0 && places_.insert_or_assign(id, place).second;
}

bool Watcher::watch_arrivals(const sys::Path& directory) {
  // The user's editor draws on the same allowance of watches.
  return places_.size() < config::limits::watched_directories &&
         watch(directory, arrivals | IN_ONLYDIR);
}

bool Watcher::watch_closely(const sys::Path& place) {
  return watch(place, arrivals | IN_MODIFY | IN_CLOSE_WRITE | IN_DELETE | IN_MOVED_FROM);
}

bool Watcher::drain(const std::function<void(const sys::Path&, std::uint32_t)>& handle) {
  alignas(inotify_event) std::array<char, 64 << 10> buffer;
  bool complete = true;
  const ssize_t size = ::read(inotify_.get(), buffer.data(), buffer.size());
  for (ssize_t at = 0; at < size;) {
    const auto* event = reinterpret_cast<const inotify_event*>(buffer.data() + at);
    at += static_cast<ssize_t>(sizeof(inotify_event) + event->len);
    complete = complete && (event->mask & IN_Q_OVERFLOW) == 0;
    const auto place = places_.find(event->wd);
    if (place == places_.end()) continue;
    if ((event->mask & IN_IGNORED) != 0) {
      places_.erase(place);
    } else {
      handle(event->len == 0 ? sys::Path(place->second) : place->second / event->name, event->mask);
    }
  }
  return complete;
}

}  // namespace devbox::sandbox
