#include "sys/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <memory>

#include "sys/error.hpp"
#include "sys/text.hpp"
#include "sys/wiping.hpp"

namespace devbox::sys {
namespace {

std::vector<char*> pointers(const std::vector<std::string>& words) {
  std::vector<char*> list;
  list.reserve(words.size() + 1);
  for (const auto& word : words) list.push_back(const_cast<char*>(word.c_str()));
  list.push_back(nullptr);
  return list;
}

/// Returns an error number. Sources move out of the way first, since one may be another's target.
int arrange(posix_spawn_file_actions_t& actions, std::vector<int> sources) {
  if (sources.size() < 3) sources.resize(3, -1);
  const int count = static_cast<int>(sources.size());
  const int spare = std::max(count, std::ranges::max(sources) + 1);
  int error = 0;
  for (int fd = 0; fd < count && error == 0; ++fd) {
    error = sources[fd] < 0
                ? ::posix_spawn_file_actions_addopen(&actions, spare + fd, "/dev/null", O_RDWR, 0)
                : ::posix_spawn_file_actions_adddup2(&actions, sources[fd], spare + fd);
  }
  for (int fd = 0; fd < count && error == 0; ++fd) {
    error = ::posix_spawn_file_actions_adddup2(&actions, spare + fd, fd);
  }
  return error != 0 ? error : ::posix_spawn_file_actions_addclosefrom_np(&actions, count);
}

/// Appends what `watched` has ready to `text`, and stops watching it at its end.
void collect(pollfd& watched, std::string& text) {
  if (watched.revents == 0) return;
  std::array<char, 16384> block;
  const ssize_t count = TEMP_FAILURE_RETRY(::read(watched.fd, block.data(), block.size()));
  if (count > 0) text.append(block.data(), static_cast<std::size_t>(count));
  if (count <= 0) watched.fd = -1;
}

/// Every entry that resolving `path` passes, by real path, ending with the executable file itself.
/// Empty if it leads to none.
std::vector<Path> trail_to_program(const Path& path) {
  std::error_code error;
  if (::access(path.c_str(), X_OK) != 0 || !is_regular_file(path, error)) return {};
  std::vector<Path> trail;
  std::vector<Path> pending(path.begin(), path.end());
  std::ranges::reverse(pending);
  for (Path at; !pending.empty();) {
    const Path part = pending.back();
    pending.pop_back();
    if (part.empty() || part == ".") continue;
    at = part == ".." ? at.parent_path() : at / part;
    trail.push_back(at);
    if (trail.size() > PATH_MAX) return {};
    const Path target = read_symlink(at, error);
    if (error) continue;
    at = at.parent_path();
    const std::vector<Path> parts(target.begin(), target.end());
    pending.insert(pending.end(), parts.rbegin(), parts.rend());
  }
  return trail;
}

bool user_can_change(const Path& entry) {
  struct stat status{};
  if (::lstat(entry.c_str(), &status) != 0) return true;
  if (S_ISLNK(status.st_mode)) return false;  // Its directory decides.
  return status.st_uid == ::geteuid() || ::access(entry.c_str(), W_OK) == 0;
}

bool could_be_project(const Path& entry) {
  const char* home = std::getenv("HOME");
  std::error_code error;
  if (home != nullptr && is_within(weakly_canonical(Path(home), error), entry)) return false;
  // These version managers are installed by cloning them into the home.
  for (const char* manager : {".nvm", ".nodenv", ".pyenv", ".asdf"}) {
    if (home != nullptr && entry == weakly_canonical(Path(home), error) / manager) return false;
  }
  return ::access((entry / ".git").c_str(), F_OK) == 0 ||
         ::access((entry / ".devbox.json").c_str(), F_OK) == 0;
}

std::vector<Path> candidates(std::string_view name) {
  if (name.starts_with('/')) return {Path(name)};
  if (name.find('/') != std::string_view::npos) return {};
  const char* path = std::getenv("PATH");
  const std::string search =
      fmt::format("{}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", path != nullptr ? path : "");
  std::vector<Path> found;
  for (const auto directory : split(search, ':')) {
    if (directory.starts_with('/')) found.push_back(Path(directory) / name);
  }
  return found;
}

}  // namespace

Child::~Child() {
  if (pid_ <= 0) return;
  ::kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

Descriptor watch_process(pid_t pid) {
  return Descriptor(
      static_cast<int>(checked(::syscall(SYS_pidfd_open, pid, 0), "cannot watch a process")));
}

int Child::wait() {
  int status = 0;
  const pid_t pid = release();
  checked(TEMP_FAILURE_RETRY(::waitpid(pid, &status, 0)), "cannot wait for a process");
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

Child spawn(const Spawn& request) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)> owner(
      &actions, ::posix_spawn_file_actions_destroy);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t none;
  ::sigemptyset(&none);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(
      &attributes,
      static_cast<short>(POSIX_SPAWN_SETSIGMASK | (request.own_session ? POSIX_SPAWN_SETSID : 0)));

  pid_t pid = -1;
  int error = arrange(actions, request.descriptors);
  if (error == 0)
    error = ::posix_spawn_file_actions_addchdir_np(&actions, request.directory.c_str());
  if (error == 0) {
    error = ::posix_spawn(&pid, request.program.c_str(), &actions, &attributes,
                          pointers(request.arguments).data(), pointers(request.environment).data());
  }
  ::posix_spawnattr_destroy(&attributes);
  errno = error;
  if (error != 0) throw_errno("cannot start " + request.program.string());
  return Child(pid);
}

Captured capture(Spawn request, std::chrono::milliseconds time, std::size_t limit) {
  using Clock = std::chrono::steady_clock;
  Pipe output = make_pipe();
  Pipe errors = make_pipe();
  if (request.descriptors.size() < 3) request.descriptors.resize(3, -1);
  request.descriptors[1] = output.write.get();
  request.descriptors[2] = errors.write.get();
  Child child = spawn(request);
  output.write.reset();
  errors.write.reset();

  const Descriptor end = child.watch();
  const auto deadline = Clock::now() + time;
  std::array<pollfd, 3> watched{
      {{output.read.get(), POLLIN}, {errors.read.get(), POLLIN}, {end.get(), POLLIN}}};
  Captured captured{};
  // A daemon that the program leaves behind may keep the pipes open, so their end is not awaited.
  do {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (left <= 0) throw Error(request.program.string() + " did not finish in time");
    if (::poll(watched.data(), watched.size(), static_cast<int>(left)) <= 0) continue;
    // Output written just before the end can arrive after its pipe was looked at.
    if (watched[2].revents != 0) ::poll(watched.data(), 2, 0);
    collect(watched[0], captured.output);
    collect(watched[1], captured.errors);
    if (captured.output.size() + captured.errors.size() > limit) {
      throw Error(fmt::format("{} wrote more than {} bytes", request.program.string(), limit));
    }
  } while (watched[2].revents == 0 || watched[0].revents != 0 || watched[1].revents != 0);
  captured.status = child.wait();
  return captured;
}

std::pair<Descriptor, Descriptor> make_socket_pair() {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()),
          "cannot make a socket pair");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::vector<std::string> own_environment() {
  wipes_freed_memory = true;
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  return variables;
}

std::vector<std::string> host_environment(std::span<const Path> writable) {
  std::vector<std::string> environment = own_environment();
  std::erase_if(environment, [](std::string_view entry) { return entry.starts_with("PATH="); });
  const char* host_path = std::getenv("PATH");
  std::string path;
  for (const std::string_view directory : split(host_path != nullptr ? host_path : "", ':')) {
    std::error_code absent;
    const Path real = std::filesystem::canonical(directory, absent);
    const auto holds_it = [&](const Path& outer) {
      return is_within(real, outer) || is_within(directory, outer);
    };
    if (absent || !directory.starts_with('/') || std::ranges::any_of(writable, holds_it)) continue;
    path.append(path.empty() ? "" : ":").append(directory);
  }
  environment.push_back("PATH=" + path);
  return environment;
}

std::optional<Path> find_host_program(std::string_view name, std::span<const Path> writable) {
  const auto in_reach = [&](const Path& entry) {
    return std::ranges::any_of(writable, [&](const Path& root) { return is_within(entry, root); });
  };
  std::optional<Path> users_own;
  for (const auto& candidate : candidates(name)) {
    const auto trail = trail_to_program(candidate);
    if (trail.empty() || std::ranges::any_of(trail, in_reach)) continue;
    if (std::ranges::none_of(trail, user_can_change)) return trail.back();
    if (!users_own && std::ranges::none_of(trail, could_be_project)) users_own = trail.back();
  }
  return users_own;
}

}  // namespace devbox::sys
