#include "audit/ship/queue.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/text.hpp"

namespace devbox::audit {
namespace {

constexpr std::size_t entry_bytes = 16 << 10;
constexpr const char* pause_name = ".paused";

/// Of a fixed width, so that one write replaces it.
std::string count_field(std::uint64_t count) { return fmt::format("{:020}", count); }

}  // namespace

void ShipQueue::Entry::note_sent(std::uint64_t count) {
  const std::string field = count_field(sent = count);
  // If this fails, the records are sent twice.
  std::ignore = ::pwrite(file_.get(), field.data(), field.size(), 0);
}

void ShipQueue::Entry::remove() { ::unlink(path_.c_str()); }

ShipQueue::ShipQueue(const sys::Path& state, config::Collector::Protocol protocol)
    : directory_(state / "unsent" /
                 (protocol == config::Collector::Protocol::otlp ? "otlp" : "syslog")) {}

ShipQueue::Entry ShipQueue::add(const sys::Path& log, const std::string& project) const {
  Entry entry;
  entry.log = log;
  entry.project = project;
  entry.path_ = directory_ / log.stem();
  sys::make_private_directories(directory_);
  entry.file_ = sys::open_at(AT_FDCWD, entry.path_, O_RDWR | O_CREAT, sys::Links::follow, 0600);
  const std::string text =
      fmt::format("{1}{0}{2}{0}{3}", '\0', count_field(0), log.native(), project);
  if (!entry.file_ || ::flock(entry.file_.get(), LOCK_EX) < 0 ||
      !sys::write_all(entry.file_.get(), text)) {
    sys::throw_errno("cannot queue the log for its collector in " + directory_.native());
  }
  return entry;
}

std::vector<sys::Path> ShipQueue::list() const {
  std::vector<sys::Path> files = sys::children_of(directory_);
  std::erase(files, directory_ / pause_name);
  std::ranges::sort(files);
  return files;
}

std::optional<ShipQueue::Entry> ShipQueue::claim(const sys::Path& file) {
  Entry entry;
  entry.path_ = file;
  entry.file_ = sys::open_at(AT_FDCWD, file, O_RDWR, sys::Links::follow);
  struct stat status{};
  if (!entry.file_ || ::flock(entry.file_.get(), LOCK_EX | LOCK_NB) < 0 ||
      ::fstat(entry.file_.get(), &status) < 0 || status.st_nlink == 0) {
    return std::nullopt;
  }
  const std::string text = sys::read_all(entry.file_.get(), entry_bytes).value_or("");
  const auto fields = sys::split(text, '\0');
  if (fields.size() != 3) return std::nullopt;
  entry.sent = sys::parse_number(fields[0]).value_or(0);
  entry.log = fields[1];
  entry.project = fields[2];
  return entry;
}

Time ShipQueue::paused_until() const {
  const auto text = sys::read_file(directory_ / pause_name, entry_bytes, sys::Links::follow);
  const Time until = parse_time(text.value_or("")).value_or(Time());
  // No pause is this long, so the clock was set back.
  return until > now() + std::chrono::hours(1) ? Time() : until;
}

void ShipQueue::pause_until(Time time) const {
  sys::make_private_directories(directory_);
  sys::replace_file(directory_ / pause_name, time_text(time), 0600, sys::Links::follow);
}

}  // namespace devbox::audit
