#include "runtime/log/directory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>

#include "sys/error.hpp"
#include "sys/resolved_path.hpp"
#include "sys/say.hpp"
#include "sys/text.hpp"

namespace devbox::runtime {
namespace {

using sys::Path;

constexpr const char* marks_name = ".identity";
constexpr const char* hosts_name = "known-hosts";

std::string read_small(const Path& file, sys::Links links = sys::Links::follow) try {
  return sys::read_file(file, PATH_MAX, links).value_or("");
} catch (const sys::Error&) {
  return {};
}

/// A work tree's `.git` is a file that leads into the repository's. An archive may hold such a file
/// too, so it counts only if the repository names the work tree in return.
Path repository_of(const Path& project) {
  constexpr std::string_view key = "gitdir:";
  const std::string link = read_small(project / ".git", sys::Links::refuse);
  if (!link.starts_with(key)) return project / ".git";
  std::error_code error;
  const Path own = canonical(project / sys::trim(std::string_view(link).substr(key.size())), error);
  const bool is_mutual =
      !error && own.parent_path().filename() == "worktrees" &&
      equivalent(own / sys::trim(read_small(own / "gitdir")), project / ".git", error);
  return is_mutual ? own.parent_path().parent_path() : project / ".git";
}

/// A line for the directory and one for its repository, which no rename changes.
std::string marks_of(const Path& project) {
  std::string marks;
  for (const Path& path : {project, repository_of(project)}) {
    struct statx status{};
    if (::statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_INO, &status) < 0)
      continue;
    // Inode numbers are handed out again, so without a birth time only the path tells them apart.
    const bool has_birth = (status.stx_mask & STATX_BTIME) != 0 && status.stx_btime.tv_sec != 0;
    std::error_code error;
    marks += has_birth ? fmt::format("{} {}.{:09}\n", status.stx_ino, status.stx_btime.tv_sec,
                                     status.stx_btime.tv_nsec)
                       : fmt::format("{} {}\n", status.stx_ino,
                                     sys::printable(canonical(path, error).native()));
  }
  return marks;
}

bool share_a_line(std::string_view left, std::string_view right) {
  const auto lines = sys::split(right, '\n');
  return std::ranges::any_of(sys::split(left, '\n'), [&](std::string_view line) {
    return !line.empty() && std::ranges::count(lines, line) > 0;
  });
}

}  // namespace

Path log_directory(const config::Locations& locations) { return locations.project_state / "logs"; }

void mark_log_directory(const config::Locations& locations) {
  const Path file = log_directory(locations) / marks_name;
  const std::string marks = marks_of(locations.project);
  if (read_small(file) == marks) return;
  // A mark that is lost only keeps the logs apart, so it is not worth a sync at a launch.
  const sys::Descriptor out =
      sys::open_at(AT_FDCWD, file, O_WRONLY | O_CREAT | O_TRUNC, sys::Links::follow, 0600);
  std::ignore = sys::write_all(out.get(), marks);
}

std::vector<audit::LogDirectory> all_logs(const config::Locations& locations) {
  std::vector<audit::LogDirectory> directories;
  for (const Path& state : sys::children_of(locations.state / "projects")) {
    directories.push_back({state / "logs", read_small(state / "project")});
  }
  return directories;
}

std::vector<audit::LogDirectory> related_logs(const config::Locations& locations, Related related) {
  std::vector<audit::LogDirectory> directories{{log_directory(locations)}};
  const std::string marks = marks_of(locations.project);
  for (audit::LogDirectory& other : all_logs(locations)) {
    const bool same_path = other.project == locations.project;
    if (other.path == directories[0].path) continue;
    if ((same_path && related == Related::or_path) ||
        share_a_line(marks, read_small(other.path / marks_name))) {
      directories.push_back(std::move(other));
    }
  }
  return directories;
}

config::Locations locations_of(const std::string& project, const config::Locations& here) {
  std::error_code absent;
  if (project.empty() || !std::filesystem::is_directory(project, absent)) return here;
  config::Locations there = here;
  there.directory = there.project = project;
  there.project_state = config::find_project_state(here.state, project);
  return there;
}

std::set<std::string> known_hosts(const std::vector<audit::LogDirectory>& directories,
                                  audit::Time time) {
  constexpr std::size_t most = 100'000;
  std::set<std::string> hosts;
  for (const audit::LogDirectory& directory : directories) {
    // Each line has a host and perhaps the time of its first run, and the last lines count.
    const Path path = directory.path.parent_path() / hosts_name;
    const auto listed = audit::RunLog::at(path);
    const sys::Descriptor file = sys::open_at(AT_FDCWD, path, O_RDONLY, sys::Links::follow);
    if (!listed || !file) continue;
    audit::BackwardLines lines(file.get(), listed->size);
    for (auto line = lines.next(); line && hosts.size() < most; line = lines.next()) {
      const auto words = sys::split(line->text, ' ');
      if (audit::parse_time(words.back()).value_or(audit::Time()) < time) hosts.emplace(words[0]);
    }
  }
  return hosts;
}

void note_known_hosts(const config::Locations& locations, const std::vector<std::string>& hosts) {
  if (hosts.empty()) return;
  const std::string time = audit::time_text(audit::now());
  std::string lines;
  for (const std::string& host : hosts) lines += fmt::format("{} {}\n", host, time);
  const sys::Descriptor file =
      sys::open_at(AT_FDCWD, locations.project_state / hosts_name, O_WRONLY | O_CREAT | O_APPEND,
                   sys::Links::follow, 0600);
  // If this fails, the next run calls them new again.
  std::ignore = sys::write_all(file.get(), lines);
}

audit::Warn warn_on_stderr() {
  constexpr int most = 20;
  return [said = 0](const std::string& warning) mutable {
    if (said <= most)
      sys::say(said++ < most ? warning : "further damage is skipped without a word");
  };
}

}  // namespace devbox::runtime
