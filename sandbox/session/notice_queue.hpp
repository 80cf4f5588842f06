#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "sys/descriptor.hpp"

namespace devbox::sandbox {

/// Lines of devbox's own that come up while a command runs. Any thread may add one.
class NoticeQueue {
 public:
  NoticeQueue();

  /// `line` is printable, and has no line end.
  void add(std::string line);
  std::vector<std::string> take();
  /// Readable while there are lines to take.
  int signal() const { return signal_.get(); }

 private:
  std::mutex mutex_;
  std::vector<std::string> lines_;
  sys::Descriptor signal_;
};

}  // namespace devbox::sandbox
