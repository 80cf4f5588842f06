#include "audit/read/run_log.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "audit/log_file.hpp"
#include "config/json.hpp"
#include "sys/error.hpp"

namespace devbox::audit {
namespace {

void read_header(std::string_view line, OpenLog& log) try {
  const config::Document header("", std::string(line));
  for (const config::Json& member : header.root().items) {
    if (member.name == "time") log.started = parse_time(member.text).value_or(log.started);
    if (member.name == "command") log.info.command = member.text;
    if (member.name == "profile") log.info.profile = member.text;
    if (member.name != "profile_rules") continue;
    for (const config::Json& rule : member.items) log.info.profile_rules.push_back(rule.text);
  }
} catch (const sys::Error&) {
  log.info = {};  // The records can be read without it.
}

}  // namespace

std::optional<RunLog> RunLog::at(const sys::Path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) < 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  // File times come from a coarser clock than the records' times.
  return RunLog{.path = path,
                .run = path.stem(),
                .modified = Time(std::chrono::seconds(status.st_mtime + 2)),
                .size = static_cast<std::uint64_t>(status.st_size)};
}

std::vector<RunLog> list_logs(const sys::Path& directory) {
  std::vector<RunLog> logs;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(directory, error)) {
    if (!entry.path().native().ends_with(log_extension)) continue;
    if (auto log = RunLog::at(entry.path())) logs.push_back(std::move(*log));
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    throw sys::Error(fmt::format("cannot list {}: {}", directory.native(), error.message()));
  }
  std::ranges::sort(logs, {}, &RunLog::run);
  return logs;
}

const RunLog& last_started(const std::vector<RunLog>& logs) {
  const std::string second = logs.back().run.substr(0, logs.back().run.rfind('-'));
  const auto rivals = std::ranges::lower_bound(logs, second, {}, &RunLog::run);
  return *std::ranges::max_element(rivals, logs.end(), {}, [&](const RunLog& log) {
    const auto opened = OpenLog::open(log, ignore_warning);
    return opened ? opened->started : Time::min();
  });
}

std::optional<OpenLog> OpenLog::open(const RunLog& log, const Warn& warn) {
  OpenLog opened{log, sys::open_at(AT_FDCWD, log.path, O_RDONLY, sys::Links::follow)};
  if (!opened.file) {
    // Retention may remove a log at any time.
    if (errno != ENOENT) warn(fmt::format("{}: {}", log.path.native(), std::strerror(errno)));
    return std::nullopt;
  }
  opened.live = is_being_written(opened.file.get());
  ForwardLines lines(opened.file.get(), 0);
  const auto first = lines.next();
  if (!first || tag_of(first->text).kind != LineKind::header) return opened;
  if (tag_of(first->text).number > format_version) {
    warn(log.path.native() + ": skipped, since it needs a later version of devbox");
    return std::nullopt;
  }
  read_header(first->text, opened);
  return opened;
}

void OpenLog::report(const Line& line, const Warn& warn) const {
  const LineTag tag = tag_of(line.text);
  if (tag.kind == LineKind::lost) {
    warn(fmt::format("{}: {} lines could not be written; requests were refused meanwhile",
                     log.path.native(), tag.number));
  } else if (tag.kind != LineKind::header || line.offset != 0) {
    warn(fmt::format("{}: skipped a damaged line at byte {}", log.path.native(), line.offset));
  }
}

}  // namespace devbox::audit
