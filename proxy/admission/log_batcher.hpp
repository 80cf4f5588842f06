#pragma once

#include "audit/writer.hpp"
#include "proxy/io/promise.hpp"

namespace devbox::proxy {

/// A request or tunnel whose running byte counts go to the log.
class OpenRecord : public boost::intrusive::list_base_hook<
                       boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  virtual ~OpenRecord() = default;
  virtual void log_progress() = 0;
};

/// The log, written once for each turn of the loop: requests that arrive together share a write.
class LogBatcher {
 public:
  LogBatcher(Loop& loop, audit::Writer& writer) : loop_(loop), writer_(writer) {}

  /// The writer, with a flush arranged for what the caller adds.
  audit::Writer& write() {
    if (!batch_) {
      batch_ = std::make_shared<Promise<bool>>();
      loop_.defer([this] { std::exchange(batch_, nullptr)->set(writer_.flush()); });
      if (std::exchange(idle_, false)) wakeup_.notify();
    }
    return writer_;
  }

  /// Becomes true when the lines of the latest `write` are on record, false if they are lost.
  const std::shared_ptr<Promise<bool>>& batch() const { return batch_; }

  bool is_full() const { return writer_.is_full(); }

  /// Until `record` is destroyed.
  void track(OpenRecord& record) { open_.push_back(record); }
  /// Writes running counts and folded requests, so that a kill loses little. It sleeps while
  /// nothing is open. Throws once the log has no room for them.
  Task<> write_counts();

 private:
  Loop& loop_;
  audit::Writer& writer_;
  std::shared_ptr<Promise<bool>> batch_;
  boost::intrusive::list<OpenRecord, boost::intrusive::constant_time_size<false>> open_;
  Wakeup wakeup_{loop_};
  bool idle_ = false;
};

}  // namespace devbox::proxy
