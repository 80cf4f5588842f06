#pragma once

#include <array>
#include <chrono>
#include <map>
#include <memory>
#include <vector>

#include "sys/file.hpp"

namespace devbox::workspace::view {

/// A guest's locks stay in the guest: QEMU's virtiofsd fails each lock that may wait, and the
/// separate one passes on none. So while a guest has a file open, this holds on the host the
/// strongest `flock` and `fcntl` locks that the guest could have, and the two sides take turns.
class GuestLocks {
 public:
  /// Its locks last as long as it does. It must not outlive the `GuestLocks`.
  using Claim = std::shared_ptr<void>;

  /// For a `file` that was opened with `access`. While the host has a lock in the way it throws
  /// `Postponed`, and in the end `std::system_error`.
  Claim claim(sys::Descriptor file, int access);

 private:
  enum Kind : std::uint8_t { whole_file, records };
  struct Opening {
    sys::Descriptor file;
    std::array<bool, 2> excludes;  ///< By kind.
  };
  /// The openings of one file. They would exclude each other too, so either one holds an exclusive
  /// lock for all, even past its own end, or each has a shared one.
  struct File {
    bool lock(Kind kind, const std::shared_ptr<Opening>& added);
    void relax(Kind kind);
    void set_all(Kind kind, int type) const;

    std::vector<std::shared_ptr<Opening>> openings;
    std::array<std::shared_ptr<Opening>, 2> holders;  ///< By kind.
  };
  using Key = std::pair<dev_t, ino_t>;
  using Clock = std::chrono::steady_clock;

  static bool set(Kind kind, const Opening& opening, int type);
  void release(const Key& key, const std::shared_ptr<Opening>& opening);

  std::map<Key, File> files_;
  std::map<Key, Clock::time_point> deadlines_;
};

}  // namespace devbox::workspace::view
