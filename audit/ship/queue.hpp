#pragma once

#include <optional>
#include <string>
#include <vector>

#include "audit/time.hpp"
#include "config/policy/collector.hpp"
#include "sys/file.hpp"

namespace devbox::audit {

/// The logs, of all the user's projects, that one collector has not had in full. Each has a small
/// file, which whoever ships the log keeps locked.
class ShipQueue {
 public:
  class Entry {
   public:
    /// Notes how many of the log's records, counted from its start, the collector has.
    void note_sent(std::uint64_t count);
    /// Takes the log out of the queue.
    void remove();

    sys::Path log;
    std::string project;
    std::uint64_t sent = 0;

   private:
    friend ShipQueue;

    sys::Path path_;
    sys::Descriptor file_;
  };

  /// `state` is devbox's state directory.
  ShipQueue(const sys::Path& state, config::Collector::Protocol protocol);

  Entry add(const sys::Path& log, const std::string& project) const;
  /// The entries' files, oldest run first.
  std::vector<sys::Path> list() const;
  /// Nothing if another process is shipping that log.
  static std::optional<Entry> claim(const sys::Path& file);

  /// The time before which the collector has asked to be left alone.
  Time paused_until() const;
  void pause_until(Time time) const;

 private:
  sys::Path directory_;
};

}  // namespace devbox::audit
