#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "config/locations.hpp"
#include "runtime/secrets/masked_value.hpp"

namespace devbox::runtime {

/// Hands the secret values of masked files to the leak guard, within its limits. Any thread may
/// call it.
class LeakGuardFeed {
 public:
  using Watch = std::function<void(std::vector<MaskedValue>)>;
  using Notify = std::function<void(const std::string&)>;

  /// `locations` must outlive it.
  explicit LeakGuardFeed(const config::Locations& locations) : locations_(locations) {}

  void add(const sys::Path& path, std::string content);
  /// The files that were there at launch have all been added.
  void complete();
  /// `watch` is first called once they have, even if there are none.
  void connect(Watch watch, Notify notify);
  void disconnect();

 private:
  void flush();

  const config::Locations& locations_;
  std::mutex mutex_;
  /// Smallest first, so that hidden data cannot use up the limits before a .env has had its turn.
  std::multimap<std::size_t, std::pair<sys::Path, std::string>> waiting_;
  std::size_t waiting_bytes_ = 0;
  std::set<std::string> known_;
  std::size_t known_bytes_ = 0;
  sys::Path left_out_;
  bool complete_ = false;
  bool told_ = false;
  Watch watch_;
  Notify notify_;
};

}  // namespace devbox::runtime
