#include "proxy/admission/log_batcher.hpp"

#include "sys/error.hpp"

namespace devbox::proxy {

Task<> LogBatcher::write_counts() {
  while (!loop_.stopping()) {
    idle_ = open_.empty() && !writer_.has_counts();
    const bool woken = co_await wakeup_.until(idle_ ? never : after(audit::Writer::count_interval));
    if (woken || loop_.stopping()) continue;
    for (OpenRecord& record : open_) record.log_progress();
    if (writer_.has_counts()) write().write_counts();
    if (writer_.is_exhausted()) {
      throw sys::Error("this run's log is far past log.max_run_size, with no room left to count");
    }
  }
}

}  // namespace devbox::proxy
