#pragma once

#include <map>
#include <vector>

#include "audit/read/run_log.hpp"
#include "audit/ship/encodings.hpp"
#include "audit/ship/link.hpp"
#include "config/policy/log_settings.hpp"

namespace devbox::audit {

/// Sends records to one collector, a batch at a time.
class Shipper {
 public:
  static constexpr std::size_t batch_records = 512;

  /// One for each collector of `settings`.
  static std::vector<Shipper> all(const config::LogSettings& settings, const std::string& project,
                                  const Trust& trust);

  void add(const Record& record);
  bool is_full() const { return batch_.size() >= batch_records; }
  /// Throws on failure, and then keeps what is worth sending again.
  void deliver(Patience& patience);

  /// Ships a log as it grows, with retries, until a stop is asked for and the log is sent or the
  /// patience is spent. The log on disk is the queue, so the run never waits for a collector.
  /// Throws at the end if records were left out.
  void follow(const sys::Path& log, Patience& patience);

 private:
  void send_syslog(Link& link);
  void send_otlp(Link& link);

  config::Collector collector_;
  std::map<std::string, std::string> headers_;
  Sender sender_;
  Trust trust_;
  std::vector<std::string> batch_;
};

}  // namespace devbox::audit
