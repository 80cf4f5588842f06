#pragma once

#include <poll.h>

#include <functional>
#include <vector>

namespace devbox::sandbox::vm {

/// One round of waiting for descriptors. An action may find that an earlier one has closed its own.
class Poller {
 public:
  /// `action` gets the events that came.
  void add(int descriptor, int events, std::function<void(int)> action) {
    watched_.push_back({descriptor, static_cast<short>(events)});
    actions_.push_back(std::move(action));
  }

  /// Runs the actions in the order of their adding.
  void wait(int milliseconds) {
    if (::poll(watched_.data(), watched_.size(), milliseconds) <= 0) return;
    for (std::size_t i = 0; i < watched_.size(); ++i) {
      if (watched_[i].revents != 0) actions_[i](watched_[i].revents);
    }
  }

 private:
  std::vector<pollfd> watched_;
  std::vector<std::function<void(int)>> actions_;
};

/// Whether an attempt would return at once.
inline bool is_ready(int descriptor, int events) {
  pollfd watched{descriptor, static_cast<short>(events)};
  return ::poll(&watched, 1, 0) > 0;
}

}  // namespace devbox::sandbox::vm
