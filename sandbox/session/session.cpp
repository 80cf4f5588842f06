#include "sandbox/session/session.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>

#include "sandbox/init/protocol.hpp"
#include "sandbox/session/input_file.hpp"
#include "sandbox/session/output_copier.hpp"
#include "sandbox/session/pipe_arguments.hpp"
#include "sandbox/session/terminal.hpp"
#include "sys/error.hpp"
#include "sys/readable.hpp"
#include "sys/signals.hpp"

namespace devbox::sandbox {
namespace {

using init::Kind;

sigset_t relayed_signals() {
  return sys::signal_set({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP,
                          SIGCONT, SIGWINCH, SIGPIPE, SIGXFSZ});
}

std::string words_of(const Command& command) {
  std::string words = command.directory.native() + '\0' + command.program.native() + '\0';
  for (const auto& argument : command.arguments) words += argument + '\0';
  for (const auto& [name, value] : command.environment) {
    words += fmt::format("{}={}{}", name, value, '\0');
  }
  return words;
}

class Session {
 public:
  Session(int socket, const Command& command, NoticeQueue& notices)
      : socket_(socket), command_(command), notices_(notices) {
    for (OutputFile& file : output_.files) copier_.add(std::move(file));
    if (std::ranges::any_of(command.streams, ::isatty)) {
      terminal_.emplace(loop_, command.streams, request_pty(), command.pasted_images);
    }
  }

  CommandResult run() {
    start();
    serve(signal_watch_, &Session::relay_signal);
    serve(notice_watch_, &Session::show_notices);
    serve(init_watch_, &Session::hear);
    while (!ended_) {
      // The init reports the command's end before it lets go of the pty.
      if (terminal_ && terminal_->has_hung_up() && !sys::is_readable(socket_)) hang_up();
      if (terminal_) terminal_->relay();
      loop_.step(sys::EventLoop::Clock::time_point::max());
    }
    result_.open_outputs = copier_.finish();
    // The command may have finished without noticing.
    if (!copier_.failure().empty()) result_ = {125, copier_.failure()};
    const bool typed_interrupt = result_.interrupted && terminal_->relayed_interrupt();
    if (terminal_) terminal_->release();
    terminal_.reset();
    // A script around devbox stops only if it gets the Ctrl-C that the raw terminal kept from it.
    if (typed_interrupt) ::kill(0, SIGINT);
    for (const auto& line : postponed_) show(line);
    show_notices();
    // What arrived too late for the command must not end devbox before it has tidied up.
    sys::discard_pending(relayed_);
    return std::move(result_);
  }

 private:
  /// Calls `handle` whenever there is something to read.
  void serve(sys::Watch& watch, void (Session::*handle)()) {
    watch.on_readable([this, &watch, handle] {
      (this->*handle)();
      serve(watch, handle);
    });
  }

  sys::Descriptor request_pty() const {
    init::Message reply{Kind::failed, EPIPE};
    int master = -1;
    init::send(socket_, {Kind::terminal});
    init::receive(socket_, reply, {&master, 1});
    errno = reply.value;
    // Only a pty's master has a number.
    if (reply.kind != Kind::done || ::ptsname(master) == nullptr) {
      sys::throw_errno("cannot open a pty in the sandbox");
    }
    return sys::Descriptor(master);
  }

  void start() {
    const sys::Descriptor slave = terminal_ ? terminal_->open_slave() : sys::Descriptor();
    const sys::Descriptor words = sys::memory_file(words_of(command_));
    std::array given{input_.get(), output_.streams[0], output_.streams[1], words.get()};
    for (int& stream : given) {
      struct stat status{};
      if (::fstat(stream, &status) == 0 && S_ISDIR(status.st_mode)) {
        throw sys::Error("a standard stream is a directory, which would lead out of the sandbox",
                         "redirect from a file, or grant the directory with --ro");
      }
      if (::isatty(stream) != 0) stream = slave.get();
    }
    const std::set<int> pipes = pipes_named_by(command_.arguments);
    for (const int pipe : pipes) {
      if (!init::send(socket_, {Kind::pipe, pipe}, std::array{pipe}))
        sys::throw_errno("cannot pass a pipe to the command");
    }
    const auto count = static_cast<std::int32_t>(command_.arguments.size());
    if (!init::send(socket_, {Kind::run, count}, given))
      sys::throw_errno("cannot start the command");
    // The other end of a pipe learns when the command closes its own, not when devbox exits.
    const sys::Descriptor null(::open("/dev/null", O_RDWR | O_CLOEXEC));
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) {
      if (command_.streams[fd] == fd && ::isatty(fd) == 0) ::dup2(null.get(), fd);
    }
    for (const int pipe : pipes) ::close(pipe);
    output_.write_ends.clear();
  }

  void hear() {
    init::Message message{};
    // The init goes silent only when it is killed, and the command with it.
    if (!init::receive(socket_, message)) message = {Kind::ended, SIGKILL};
    const auto fail = [&](const std::string& what) {
      result_.failure = fmt::format("{}: {}", what, ::strerror(message.value));
    };
    switch (message.kind) {
      case Kind::stopped: return suspend();
      case Kind::not_entered: return fail("cannot enter " + command_.directory.native());
      case Kind::not_run: return fail("cannot run " + command_.program.native());
      case Kind::ended: return end(message.value);
      default: fail("cannot start the command"); ended_ = true;
    }
  }

  void end(int status) {
    ended_ = true;
    result_.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    result_.interrupted =
        terminal_ && WIFSIGNALED(status) && WTERMSIG(status) == SIGINT && ::getsid(0) != ::getpid();
  }

  void relay_signal() {
    signalfd_siginfo received{};
    if (::read(signals_.get(), &received, sizeof received) <= 0) return;
    const auto signal = static_cast<int>(received.ssi_signo);
    if (signal == SIGPIPE || signal == SIGXFSZ) return;
    if ((signal == SIGWINCH || signal == SIGCONT) && terminal_) {
      terminal_->copy_size();
      init::send(socket_, {Kind::resized});
      if (signal == SIGWINCH) return;
      terminal_->release();
    }
    if (signal == SIGTSTP) asked_to_stop_ = true;
    const bool personal =
        signal == SIGTERM || signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGALRM;
    init::send(socket_, {personal ? Kind::signal_command : Kind::signal_job, signal});
  }

  /// Follows the command into a stop, so that the user's shell sees it.
  void suspend() {
    // With no shell to resume devbox, the stop is the sandbox's own business.
    if (!std::exchange(asked_to_stop_, false) && !terminal_) return;
    // A raw terminal did not stop the rest of the job, such as a script around devbox.
    const bool whole_job = terminal_ && terminal_->is_raw();
    if (terminal_) terminal_->release();
    if (command_.on_suspension) command_.on_suspension(true);
    ::kill(whole_job ? 0 : ::getpid(), SIGTSTP);
    const sigset_t stop = sys::signal_set({SIGTSTP});
    ::pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
    ::pthread_sigmask(SIG_BLOCK, &stop, nullptr);
    if (command_.on_suspension) command_.on_suspension(false);
    // The kernel does not stop an orphaned job, and then no SIGCONT is on its way.
    sigset_t pending;
    ::sigpending(&pending);
    if (::sigismember(&pending, SIGCONT) == 0) init::send(socket_, {Kind::signal_job, SIGCONT});
  }

  void hang_up() {
    init::send(socket_, {Kind::signal_job, SIGHUP});
    terminal_->release();
    terminal_.reset();
  }

  void show_notices() {
    for (auto& line : notices_.take()) {
      if (!terminal_ || ::isatty(STDERR_FILENO) == 0) {
        show(line);
      } else if (!terminal_->show_notice(line)) {
        postponed_.push_back(std::move(line));
      }
    }
  }

  static void show(const std::string& line) {
    std::ignore = sys::write_all(STDERR_FILENO, line + "\n");
  }

  int socket_;
  const Command& command_;
  NoticeQueue& notices_;
  const InputFile input_{command_.streams[0]};
  OutputStreams output_{command_.streams[1], command_.streams[2]};
  const sigset_t relayed_ = relayed_signals();
  const sys::BlockedSignals blocked_{relayed_};
  const sys::Descriptor signals_{
      sys::checked(::signalfd(-1, &relayed_, SFD_CLOEXEC), "cannot watch signals")};
  /// It runs on this thread, which is the one that stops with the command.
  sys::EventLoop loop_;
  sys::Watch signal_watch_{loop_, signals_.get()};
  sys::Watch notice_watch_{loop_, notices_.signal()};
  sys::Watch init_watch_{loop_, socket_, sys::Watch::Mode::unchanged};
  OutputCopier copier_{loop_};
  std::optional<Terminal> terminal_;
  std::vector<std::string> postponed_;
  bool asked_to_stop_ = false;
  bool ended_ = false;
  CommandResult result_{125};
};

}  // namespace

CommandResult run_session(int socket, const Command& command, NoticeQueue& notices) {
  return Session(socket, command, notices).run();
}

}  // namespace devbox::sandbox
