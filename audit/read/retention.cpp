#include "audit/read/retention.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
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
  // A sandbox can make its own log as large as it likes, which must not cost the other runs theirs.
  // So a log counts for half of the room at most, and one that takes more is the first to go.
  const std::uint64_t share = settings.keep_bytes / 2;
  std::uint64_t bytes = 0;
  for (const RunLog& log : logs) bytes += log.size;
  const auto spare_last = [&] {
    bytes -= logs.back().size - std::min(logs.back().size, share);
    logs.pop_back();
  };
  const auto is_too_old = [&](const RunLog& log) {
    const auto days = std::chrono::floor<std::chrono::days>(present - log.modified).count();
    return settings.keep_days > 0 && std::cmp_greater_equal(days, settings.keep_days);
  };
  if (logs.empty() || (bytes <= settings.keep_bytes && !is_too_old(logs.front()))) return;
  const auto live = std::ranges::stable_partition(logs, std::not_fn(is_live));
  for (std::size_t count = live.size(); count > 0; --count) spare_last();
  if (!logs.empty() && !is_too_old(logs.back())) spare_last();
  std::ranges::stable_partition(logs, [&](const RunLog& log) { return log.size > share; });

  for (const RunLog& log : logs) {
    const bool too_much = settings.keep_bytes > 0 && bytes > settings.keep_bytes;
    if (!(too_much || is_too_old(log)) || ::unlink(log.path.c_str()) != 0) continue;
    ::unlink(unclosed_marker(log.path).c_str());
    bytes -= log.size;
  }
}

}  // namespace devbox::audit
