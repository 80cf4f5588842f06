#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "sys/descriptor.hpp"

namespace devbox::workspace::view {

/// Tells what other processes do in directories. fanotify, unlike inotify, marks this process's own
/// changes as such. An event is queued before the call that caused it returns.
class Watcher {
 public:
  Watcher();

  /// Readable while there are events.
  int descriptor() const { return ready_.get(); }

  /// Returns the key by which events name `directory`, which lies on `device`. Empty if it cannot
  /// be watched: before Linux 5.13, on some file systems, or past the user's limit.
  std::string watch(int directory, dev_t device);

  struct Event {
    std::string_view key;   ///< Empty if events were lost.
    std::string_view name;  ///< "." for the directory itself. A NUL follows it.
    bool renames;           ///< The name came or went.
    bool writes;
  };
  /// True if there were any.
  bool drain(const std::function<void(const Event&)>& handle);
  /// No event comes after this.
  void close();

 private:
  sys::Descriptor ready_;
  /// Without privileges, a group may be unable to mix file systems (fanotify_mark(2)).
  std::map<dev_t, sys::Descriptor> groups_;
  std::pair<sys::Descriptor, sys::Descriptor> last_stop_;  ///< Where `close` sends the groups.
  pid_t self_;
};

}  // namespace devbox::workspace::view
