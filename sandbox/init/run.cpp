// Process 1 of a sandbox. It stands where a shell would: it leads the session, starts the command
// as the foreground job, and tells devbox when that stops or ends. It links only the C library,
// so that it starts fast, and devbox carries it as data.

#include "sandbox/init/run.hpp"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <utility>

#include "sandbox/init/protocol.hpp"

namespace devbox::sandbox::init {
namespace {

using Descriptors = std::array<int, 4>;

/// The content of a file, or an empty span with errno set.
std::span<char> map(int file) {
  const auto size = static_cast<std::size_t>(::lseek(file, 0, SEEK_END));
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (start == MAP_FAILED) return {};
  return {static_cast<char*>(start), size};
}

bool confine(int filter_file) {
  const auto filter = map(filter_file);
  const sock_fprog program{static_cast<unsigned short>(filter.size() / sizeof(sock_filter)),
                           reinterpret_cast<sock_filter*>(filter.data())};
  return !filter.empty() && ::prctl(PR_SET_DUMPABLE, 0) == 0 &&
         ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0;
}

bool enter_landlock(int ruleset) {
  return ruleset < 0 || ::syscall(SYS_landlock_restrict_self, ruleset, 0) == 0;
}

/// Takes `count` words from the front of `words`, or all that are left, as execve wants them.
char** take(std::span<char>& words, std::size_t count) {
  if (count > words.size()) count = words.size();
  auto** list = static_cast<char**>(std::calloc(count + 1, sizeof(char*)));
  if (list == nullptr) ::_exit(125);
  for (std::size_t i = 0; i < count && !words.empty(); ++i) {
    list[i] = words.data();
    words = words.subspan(std::strlen(words.data()) + 1);
  }
  return list;
}

/// The descriptors that the command gets beside its streams.
class Pipes {
 public:
  void add(int descriptor, int number) {
    auto* grown = static_cast<Pipe*>(std::realloc(all_.data(), all_.size_bytes() + sizeof(Pipe)));
    if (grown == nullptr) ::_exit(125);
    all_ = {grown, all_.size() + 1};
    all_.back() = {descriptor, number};
  }

  /// Gives each its number. `other` stays open, if need be under another.
  bool install(int& other) {
    for (const Pipe& pipe : all_) {
      const auto make_way = [&](int& descriptor) {
        if (descriptor == pipe.number) descriptor = ::fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
      };
      make_way(other);
      for (Pipe& each : all_) make_way(each.descriptor);
      if (::dup2(pipe.descriptor, pipe.number) < 0) return false;
    }
    return true;
  }

  void close() {
    for (const Pipe& pipe : all_) ::close(pipe.descriptor);
    std::free(all_.data());
    all_ = {};
  }

 private:
  struct Pipe {
    int descriptor;
    int number;
  };

  std::span<Pipe> all_;
};

class Session {
 public:
  explicit Session(int socket) : socket_(socket) {}

  /// Serves until the command ends or devbox is gone. In a child made for `join`, it returns
  /// the socket that the child is to serve; otherwise -1.
  int serve() {
    sigset_t children;
    ::sigemptyset(&children);
    ::sigaddset(&children, SIGCHLD);
    const int signals = ::signalfd(-1, &children, SFD_CLOEXEC);
    if (signals < 0) return -1;
    std::array<pollfd, 2> watched{{{socket_, POLLIN}, {signals, POLLIN}}};
    for (;;) {
      if (::poll(watched.data(), watched.size(), -1) <= 0) continue;
      signalfd_siginfo ignored;
      if (watched[1].revents != 0 && ::read(signals, &ignored, sizeof ignored) > 0 && reap()) break;
      if (watched[0].revents == 0) continue;
      Message message{};
      Descriptors given;
      if (!receive(socket_, message, given)) {
        signal_job(SIGHUP);
        break;
      }
      if (message.kind == Kind::join && ::fork() == 0) {
        for (const int fd : {socket_, signals, terminal_}) ::close(fd);
        pipes_.close();
        return given[0];
      }
      obey(message, given);
      for (const int fd : given) ::close(fd);
    }
    return -1;
  }

 private:
  void obey(Message message, Descriptors& given) {
    switch (message.kind) {
      case Kind::confine: answer(confine(given[0]) && enter_landlock(given[1])); break;
      case Kind::terminal: open_terminal(); break;
      case Kind::pipe: pipes_.add(std::exchange(given[0], -1), message.value); break;
      case Kind::run: start(given, message.value); break;
      case Kind::signal_job: signal_job(message.value); break;
      case Kind::signal_command:
        if (command_ > 0) ::kill(command_, message.value);
        if (last_signal_ != SIGTERM) last_signal_ = message.value;
        break;
      default: break;
    }
  }

  void answer(bool success, std::span<const int> descriptors = {}) const {
    if (success) send(socket_, {Kind::done}, descriptors);
    if (!success) send(socket_, {Kind::failed, errno});
  }

  void open_terminal() {
    constexpr int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    const int master = ::open("/dev/ptmx", flags);
    if (master >= 0 && ::unlockpt(master) == 0) terminal_ = ::ioctl(master, TIOCGPTPEER, flags);
    answer(terminal_ >= 0 && ::ioctl(terminal_, TIOCSCTTY, 0) == 0, {&master, 1});
    ::close(master);
  }

  void start(const Descriptors& given, int argument_count) {
    command_ = ::fork();
    if (command_ == 0) become_command(given, argument_count);
    if (command_ < 0) answer(false);
    pipes_.close();
    // Both sides set the group, since either may run first.
    if (command_ > 0) ::setpgid(command_, command_);
  }

  [[noreturn]] void become_command(const Descriptors& given, int argument_count) {
    ::setpgid(0, 0);
    if (terminal_ >= 0) ::tcsetpgrp(terminal_, ::getpid());
    for (int fd = 0; fd < 3; ++fd) ::dup2(given[fd], fd);
    std::span<char> words = map(given[3]);
    if (words.empty() || !pipes_.install(socket_)) give_up(Kind::failed, 125);
    char** places = take(words, 2);
    char** arguments = take(words, static_cast<std::size_t>(argument_count));
    environ = take(words, words.size());
    if (::chdir(places[0]) != 0) give_up(Kind::not_entered, 125);
    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    ::execvp(places[1], arguments);
    give_up(Kind::not_run, errno == ENOENT ? 127 : 126);
  }

  [[noreturn]] void give_up(Kind kind, int status) const {
    send(socket_, {kind, errno});
    ::_exit(status);
  }

  void signal_job(int signal) const {
    if (command_ <= 0) return;
    const pid_t foreground = terminal_ >= 0 ? ::tcgetpgrp(terminal_) : -1;
    const pid_t job = foreground > 1 && signal != SIGCONT ? foreground : command_;
    if (::kill(-job, signal) != 0) ::kill(command_, signal);
  }

  /// True once the command has ended.
  bool reap() const {
    int status = 0;
    for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
      if (pid != command_) continue;
      if (WIFSTOPPED(status)) {
        send(socket_, {Kind::stopped, WSTOPSIG(status)});
        continue;
      }
      // What ends a joined command, such as timeout(1), means the rest of its job too.
      if (last_signal_ == SIGTERM || (WIFSIGNALED(status) && WTERMSIG(status) == last_signal_))
        ::kill(-command_, SIGKILL);
      // When devbox hears of the end, nothing may be left that could still write.
      if (::getpid() == 1 && ::kill(-1, SIGKILL) == 0) {
        while (::waitpid(-1, nullptr, __WALL) > 0) continue;
      }
      send(socket_, {Kind::ended, status});
      return true;
    }
    return false;
  }

  int socket_;
  int terminal_ = -1;
  pid_t command_ = -1;
  int last_signal_ = 0;  ///< For the command alone. A SIGTERM is not forgotten.
  Pipes pipes_;
};

bool announce() {
  std::array<int, 2> pair{};
  if (::socketpair(AF_UNIX, SOCK_STREAM, 0, pair.data()) != 0) return false;
  const std::array given{::open("/proc", O_RDONLY | O_DIRECTORY), pair[0]};
  return send(socket_number, {Kind::ready}, given);
}

}  // namespace

int run() {
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  if (::getpid() != 1 || !announce()) return 125;
  ::closefrom(socket_number + 1);
  ::fcntl(socket_number, F_SETFD, FD_CLOEXEC);
  ::dup2(STDIN_FILENO, STDERR_FILENO);
  for (int socket = socket_number; (socket = Session(socket).serve()) >= 0;) ::setsid();
  return 0;
}

}  // namespace devbox::sandbox::init
