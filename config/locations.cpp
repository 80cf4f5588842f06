#include "config/locations.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <ctime>

#include "sys/digest.hpp"
#include "sys/error.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::config {
namespace {

using sys::Path;

Path normal(const Path& path) {
  const Path result = path.lexically_normal();
  return result.has_filename() ? result : result.parent_path();
}

/// The XDG specification has a relative value ignored.
std::optional<Path> path_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || value[0] != '/') return std::nullopt;
  return normal(value);
}

/// Like git, this ignores another user's repository: anyone can make `/tmp/.git`.
Path find_project(const Path& directory, const Path& home) {
  for (Path at = directory; !sys::is_within(home, at); at = at.parent_path()) {
    struct stat status{};
    if (::lstat((at / ".git").c_str(), &status) == 0 && status.st_uid == ::geteuid()) return at;
  }
  return directory;
}

/// File systems hand a freed inode number out again at once, so the birth time is the better mark.
std::string birth_mark(const Path& path) {
  struct statx status{};
  if (::statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_INO, &status) < 0) {
    return {};
  }
  if ((status.stx_mask & STATX_BTIME) == 0 || status.stx_btime.tv_sec == 0) {
    return fmt::format("inode {}", status.stx_ino);
  }
  return fmt::format("born {}.{:09}", status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

Locations locate(const Path& home, const Path& directory, const std::optional<Path>& config_home,
                 const std::optional<Path>& state_home) {
  Locations result;
  result.home = home;
  result.real_home = std::filesystem::weakly_canonical(home);
  result.directory = directory;
  result.project = find_project(directory, result.real_home);
  result.user_config = config_home.value_or(home / ".config") / "devbox/config.json";
  result.state = state_home.value_or(home / ".local/state") / "devbox";
  result.project_state = find_project_state(result.state, result.project);
  return result;
}

}  // namespace

Locations Locations::discover() {
  const auto home = path_variable("HOME");
  if (!home) throw sys::Error("HOME is not set to an absolute path", "set it to your home");
  std::error_code error;
  const Path directory = std::filesystem::current_path(error);
  if (error) {
    throw sys::Error("cannot find the current directory: " + error.message(),
                     "change to a directory that exists");
  }
  return locate(*home, directory, path_variable("XDG_CONFIG_HOME"),
                path_variable("XDG_STATE_HOME"));
}

Locations Locations::at(const Path& home, const Path& directory) {
  return locate(home, std::filesystem::canonical(directory), std::nullopt, std::nullopt);
}

// A directory keeps its state across its first `git init`, but not when a repository is replaced.
Path find_project_state(const Path& state, const Path& project) {
  const DirectoryIdentity identity = DirectoryIdentity::of(project);
  const auto named = [&](const std::string& mark) {
    return state / "projects" / sys::sha256_hex(project.native() + '\0' + mark).substr(0, 20);
  };
  Path first = named(identity.directory);
  Path later = named(identity.directory + '\0' + identity.repository);
  // It must outlast the first, which `devbox clean --gone` removes.
  if (::access(later.c_str(), F_OK) == 0) return later;
  const auto repository = sys::read_file(first / "repository", 4096, sys::Links::follow);
  return !repository || *repository == identity.repository ? first : later;
}

std::vector<Path> known_projects(const Locations& locations) {
  std::vector<Path> projects;
  for (const Path& state : sys::children_of(locations.state / "projects")) {
    const auto project = sys::read_file(state / "project", PATH_MAX, sys::Links::follow);
    if (project && !sys::is_within(locations.real_home, *project)) projects.emplace_back(*project);
  }
  return projects;
}

void make_project_state(const Locations& locations) {
  const auto note = [&](const char* name, const std::string& content) {
    const Path file = locations.project_state / name;
    if (content.empty() || ::access(file.c_str(), F_OK) == 0) return;
    sys::make_private_directories(locations.project_state);
    sys::replace_file(file, content, 0600, sys::Links::follow);
  };
  note("project", locations.project);
  note("repository", birth_mark(locations.project / ".git"));
}

DirectoryIdentity DirectoryIdentity::of(const Path& directory) {
  return {birth_mark(directory), birth_mark(directory / ".git")};
}

Path expand_path(std::string_view path, const Path& home, const Path& base) {
  if (path == "~" || path.starts_with("~/"))
    return normal(home.native() + std::string(path.substr(1)));
  return normal(base / path);
}

std::string display_path(const Path& path, const Locations& locations) {
  for (const Path& home : {locations.home, locations.real_home}) {
    if (home.has_relative_path() && sys::is_within(path, home)) {
      return "~" + path.native().substr(home.native().size());
    }
  }
  return path;
}

std::string new_run_id() {
  std::timespec now{};
  std::timespec_get(&now, TIME_UTC);
  std::tm parts{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%Y%m%d-%H%M%S", ::gmtime_r(&now.tv_sec, &parts));
  // The fraction of the second orders runs; the process id separates those that start together.
  return fmt::format("{}-{:04x}{:02x}", stamp.data(), now.tv_nsec >> 14, ::getpid() & 0xff);
}

}  // namespace devbox::config
