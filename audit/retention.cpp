#include "audit/retention.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "audit/log_file.hpp"
#include "audit/read/run_log.hpp"

namespace devbox::audit {
namespace {

bool is_live(const RunLog& log) {
  const sys::Descriptor file = sys::open_at(AT_FDCWD, log.path, O_RDONLY, sys::Links::follow);
  return !file || is_being_written(file.get());
}

}  // namespace

bool claim_retention(const sys::Path& directory, Time present) {
  const sys::Path marker = directory / ".retention";
  const auto last = RunLog::at(marker);
  if (last && std::chrono::abs(present - last->modified) < std::chrono::minutes(1)) return false;
  sys::open_at(AT_FDCWD, marker, O_WRONLY | O_CREAT | O_TRUNC, sys::Links::follow, 0600);
  return true;
}

void enforce_retention(const sys::Path& directory, const config::LogSettings& settings,
                       Time present) {
  std::vector<RunLog> logs = list_logs(directory);
  std::ranges::stable_sort(logs, {}, &RunLog::modified);
  std::uint64_t bytes = 0;
  for (const RunLog& log : logs) bytes += log.size;
  while (!logs.empty() && is_live(logs.back())) logs.pop_back();

  for (const RunLog& log : logs) {
    const auto days = std::chrono::floor<std::chrono::days>(present - log.modified).count();
    const bool too_old = settings.keep_days > 0 && std::cmp_greater_equal(days, settings.keep_days);
    const bool too_much =
        settings.keep_bytes > 0 && bytes > settings.keep_bytes && &log != &logs.back();
    if (!too_old && !too_much) return;
    if (!is_live(log) && ::unlink(log.path.c_str()) == 0) bytes -= log.size;
  }
}

}  // namespace devbox::audit
