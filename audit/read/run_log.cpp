#include "audit/read/run_log.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "audit/log_file.hpp"
#include "config/json.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::audit {
namespace {

Event parse_event(std::string_view line) {
  // The header of version 1 names no kind.
  Event event{.kind = std::string(events::start), .time = {}};
  const config::Document document("", std::string(line));
  for (const config::Json& member : document.root().items) {
    if (member.name == "event") event.kind = member.text;
    if (member.name == "time") event.time = parse_time(member.text).value_or(event.time);
    if (member.name == "detail") event.detail = member.text;
    if (member.name == "exit") event.exit = sys::parse_number(member.text);
    if (member.name == "command") event.info.command = member.text;
    if (member.name == "profile") event.info.profile = member.text;
    if (member.name == "mode") event.info.mode = member.text;
    if (member.name == "backend") event.info.backend = member.text;
    if (member.name == "chain") event.chain = member.text;
    for (const config::Json& item : member.items) {
      if (member.name == "profile_rules") event.info.profile_rules.push_back(item.text);
      if (member.name == "grants") event.info.grants.push_back(item.text);
    }
  }
  return event;
}

std::optional<RunLog> listed(int directory, const char* name) {
  struct stat status{};
  if (::fstatat(directory, name, &status, 0) < 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  // File times come from a coarser clock than the records' times.
  return RunLog{.modified = Time(std::chrono::seconds(status.st_mtime + 2)),
                .size = static_cast<std::uint64_t>(status.st_size)};
}

void add_logs(std::vector<RunLog>& logs, const LogDirectory& directory) {
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(::opendir(directory.path.c_str()), ::closedir);
  if (!entries && errno != ENOENT) sys::throw_errno("cannot list " + directory.path.native());
  while (const dirent* entry = entries ? ::readdir(entries.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (!name.ends_with(log_extension)) continue;
    auto log = listed(::dirfd(entries.get()), entry->d_name);
    if (!log) continue;
    log->path = fmt::format("{}/{}", directory.path.native(), name);
    log->run = name.substr(0, name.rfind('.'));
    log->project = directory.project;
    logs.push_back(std::move(*log));
  }
}

}  // namespace

std::optional<RunLog> RunLog::at(const sys::Path& path) {
  auto log = listed(AT_FDCWD, path.c_str());
  if (!log) return std::nullopt;
  log->path = path;
  log->run = path.stem();
  return log;
}

std::vector<RunLog> list_logs(const std::vector<LogDirectory>& directories) {
  std::vector<RunLog> logs;
  for (const LogDirectory& directory : directories) add_logs(logs, directory);
  std::ranges::sort(logs, {}, &RunLog::run);
  return logs;
}

std::optional<Time> time_in_name(std::string_view run) {
  if (run.size() < 16 || run[8] != '-' || run[15] != '-') return std::nullopt;
  return parse_time(fmt::format("{}-{}-{}T{}:{}:{}.000Z", run.substr(0, 4), run.substr(4, 2),
                                run.substr(6, 2), run.substr(9, 2), run.substr(11, 2),
                                run.substr(13, 2)));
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
  OpenLog opened{log, sys::Descriptor(::open(log.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK))};
  if (!opened.file) {
    // Retention may remove a log at any time.
    if (errno != ENOENT) warn(fmt::format("{}: {}", log.path, std::strerror(errno)));
    return std::nullopt;
  }
  opened.live = is_being_written(opened.file.get());
  // The version and the time stand first in a header, which may be long.
  std::array<char, 128> bytes{};
  const ssize_t size = ::pread(opened.file.get(), bytes.data(), bytes.size(), 0);
  const std::string_view start(bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  if (tag_of(start).kind != LineKind::header) return opened;
  if (tag_of(start).number > format_version) {
    warn(log.path + ": skipped, since it needs a later version of devbox");
    return std::nullopt;
  }
  constexpr std::string_view key = R"("time":")";
  if (const std::size_t at = start.find(key); at != start.npos) {
    const std::string_view rest = start.substr(at + key.size());
    opened.started = parse_time(rest.substr(0, rest.find('"'))).value_or(opened.started);
  }
  return opened;
}

Record OpenLog::blank_record() const {
  return {.run = log.run, .project = log.project, .run_is_live = live};
}

std::optional<Event> OpenLog::event_on(std::string_view line) const try {
  const LineKind kind = tag_of(line).kind;
  if (kind != LineKind::header && kind != LineKind::event) return std::nullopt;
  Event event = parse_event(line);
  event.run = log.run;
  event.project = log.project;
  return event;
} catch (const sys::Error&) {
  return std::nullopt;  // The records can be read without it.
}

std::vector<Event> OpenLog::events() const {
  std::vector<Event> found;
  const auto take = [&](const std::optional<Line>& line, LineKind kind) {
    if (!line || tag_of(line->text).kind != kind) return;
    if (auto event = event_on(line->text)) found.push_back(std::move(*event));
  };
  take(ForwardLines(file.get(), 0).next(), LineKind::header);
  take(BackwardLines(file.get(), log.size).next(), LineKind::event);
  return found;
}

void OpenLog::report(const Line& line, const Warn& warn) const {
  const LineTag tag = tag_of(line.text);
  if (tag.kind == LineKind::file && line.text.ends_with('}') && !log.files) return;
  if (tag.kind == LineKind::lost) {
    warn(fmt::format("{}: {} lines could not be written; requests were refused meanwhile", log.path,
                     tag.number));
  } else if (tag.kind != LineKind::event && (tag.kind != LineKind::header || line.offset != 0)) {
    warn(fmt::format("{}: skipped a damaged line at byte {}", log.path, line.offset));
  }
}

}  // namespace devbox::audit
