#include "sys/forked_child.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "sys/error.hpp"
#include "sys/readable.hpp"
#include "sys/signals.hpp"
#include "sys/text.hpp"

namespace devbox::sys {
namespace {

/// The child threw, and what it collected ends with a NUL before each of the cause and the remedy.
constexpr int status_of_error = 120;

std::string content_of(int file) {
  ::lseek(file, 0, SEEK_SET);
  return read_all(file, 1 << 20).value_or("");
}

/// `kept` is sorted.
bool close_all_but(const std::vector<int>& kept) {
  int next = 0;
  for (const int fd : kept) {
    if (next < fd && ::close_range(next, fd - 1, 0) != 0) return false;
    next = std::max(next, fd + 1);
  }
  return ::close_range(next, ~0U, 0) == 0;
}

/// Returns the descriptor that `errors` has become, or -1.
int detach(const ForkOptions& options, const std::vector<int>& kept, int errors, int parent) {
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || is_readable(parent)) return -1;
  ::prctl(PR_SET_NAME, options.name);
  if (options.own_session) ::setsid();
  const auto is_kept = [&](int fd) { return std::ranges::count(options.keep, fd) > 0; };
  if (!is_kept(STDERR_FILENO)) errors = ::dup2(errors, STDERR_FILENO);
  if (::chdir("/") != 0 || !close_all_but(kept)) return -1;
  // So that nothing which it opens later takes the place of a standard stream.
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) {
    if (!is_kept(fd) && fd != errors && ::open("/dev/null", O_RDWR) != fd) return -1;
  }
  return errors;
}

[[noreturn]] void run(const std::function<void()>& body, int errors) noexcept {
  if (errors < 0) ::_exit(1);
  try {
    body();
  } catch (const std::exception& error) {
    const auto* ours = dynamic_cast<const Error*>(&error);
    const std::string report =
        fmt::format("{0}{1}{0}{2}", '\0', error.what(), ours != nullptr ? ours->remedy() : "");
    ::_exit(write_all(errors, report) ? status_of_error : 1);
  }
  ::_exit(0);
}

}  // namespace

ForkedChild::ForkedChild(const ForkOptions& options, const std::function<void()>& body)
    : role_(options.role), errors_(memory_file({})) {
  std::vector<int> kept = options.keep;
  kept.push_back(std::ranges::count(kept, STDERR_FILENO) > 0 ? errors_.get() : STDERR_FILENO);
  std::ranges::sort(kept);
  // In a new pid namespace, getppid() cannot tell whether the parent has gone.
  const Descriptor parent = watch_process(::getpid());
  const BlockedSignals blocked;
  // fork() takes no flags, and after unshare() of a pid namespace no thread could be started.
  const long flags = options.namespaces | SIGCHLD;
  const auto pid =
      options.namespaces == 0
          ? ::fork()
          : static_cast<pid_t>(::syscall(SYS_clone, flags, nullptr, nullptr, nullptr, 0));
  if (pid == 0) run(body, detach(options, kept, errors_.get(), parent.get()));
  if (pid < 0 && options.namespaces != 0)
    throw Error(fmt::format("cannot make the namespaces of {}: {}", role_, ::strerror(errno)));
  if (pid < 0) throw_errno(fmt::format("cannot start {}", role_));
  process_ = Child(pid);
}

void ForkedChild::signal(int number) const {
  if (process_) ::kill(process_.pid(), number);
}

void ForkedChild::join() {
  const int status = process_.wait();
  if (status == 0) return;
  if (status == status_of_error) {
    const std::string written = content_of(errors_.get());
    if (const auto parts = split(written, '\0'); parts.size() > 2)
      throw Error(std::string(parts.end()[-2]), std::string(parts.back()));
  }
  throw Error(
      fmt::format("{} died ({}): {}", role_,
                  status > 128 ? ::strsignal(status - 128) : fmt::format("status {}", status),
                  last_words(errors_.get())));
}

std::string last_words(int file, std::string_view noise) {
  constexpr std::size_t shown = 400;
  const std::string text = content_of(file);
  std::string line;
  for (const auto part : split(text, '\n')) {
    if (part.empty() || part.ends_with(noise)) continue;
    line += fmt::format("{}{}", line.empty() ? "" : "; ", part);
  }
  return line.empty() ? "no message" : line.substr(line.size() - std::min(line.size(), shown));
}

}  // namespace devbox::sys
