#pragma once

#include "audit/writer.hpp"
#include "proxy/io/promise.hpp"

namespace devbox::proxy {

/// The log, written once for each turn of the loop: requests that arrive together share a write.
class LogBatcher {
 public:
  LogBatcher(Loop& loop, audit::Writer& writer) : loop_(loop), writer_(writer) {}

  /// The writer, with a flush arranged for what the caller adds.
  audit::Writer& write() {
    if (!batch_) {
      batch_ = std::make_shared<Promise<bool>>();
      loop_.defer([this] { std::exchange(batch_, nullptr)->set(writer_.flush()); });
    }
    return writer_;
  }

  /// Becomes true when the lines of the latest `write` are on record, false if they are lost.
  const std::shared_ptr<Promise<bool>>& batch() const { return batch_; }

 private:
  Loop& loop_;
  audit::Writer& writer_;
  std::shared_ptr<Promise<bool>> batch_;
};

}  // namespace devbox::proxy
