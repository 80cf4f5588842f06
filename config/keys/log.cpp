#include "config/key.hpp"

namespace devbox::config {

std::vector<Key> log_keys() {
  return {
      {"log.keep_days", Who::user, replaced(DEVBOX_FIELD(log.keep_days), types::count),
       "Remove a run's log after this many days."},
      {"log.keep_size", Who::user, replaced(DEVBOX_FIELD(log.keep_bytes), types::size),
       "Remove a project's oldest logs beyond this size."},
  };
}

}  // namespace devbox::config
