#pragma once

#include <vector>

#include "audit/ship/deadline.hpp"
#include "audit/ship/encodings.hpp"
#include "audit/ship/queue.hpp"
#include "audit/ship/settings.hpp"

namespace devbox::audit {

/// Sends records to one collector, a batch at a time.
class Shipper {
 public:
  static constexpr std::size_t batch_records = 512;

  /// `state` is devbox's state directory.
  Shipper(ShipSettings settings, const sys::Path& state);

  const ShipQueue& queue() const { return queue_; }

  /// One batch is of one project.
  void set_project(const std::string& project) { sender_.project = project; }
  void add(const Record& record, std::string_view chain = {});
  void add(const Event& event);
  bool is_full() const { return batch_.size() >= batch_records; }
  /// Throws on failure, and then keeps what is worth sending again.
  void deliver(StopDeadline& deadline);

  /// Whether a delivery that fails is noticed, which it is not over UDP.
  bool can_confirm() const;
  /// Ships what a log that has just begun holds. Throws unless the collector takes it.
  void confirm_start(ShipQueue::Entry& own);

  /// Ships what earlier runs left in the queue, and the log of `own` as it grows, with retries. It
  /// ends once a stop is asked for and all is sent, or the time is up. The log on disk is the
  /// buffer, so the run never waits for a collector. Returns what the user should hear.
  std::vector<std::string> follow(ShipQueue::Entry own, StopDeadline& deadline);

 private:
  class Source;

  void send_syslog(StopDeadline& deadline);
  void send_otlp(StopDeadline& deadline);
  /// Ships a batch of `source`. Returns whether more is there to be sent.
  bool advance(Source& source, StopDeadline& deadline);
  std::string name() const;

  ShipSettings settings_;
  ShipQueue queue_;
  Sender sender_;
  std::vector<std::string> batch_;
  std::vector<std::string> refusals_;
  bool was_refused_ = false;
};

}  // namespace devbox::audit
