#include "sandbox/vm/agent/relay_session.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "config/limits.hpp"

namespace devbox::sandbox::vm {
namespace {

using init::Kind;

bool is_same_file(int one, int other) {
  struct stat first{};
  struct stat second{};
  return ::fstat(one, &first) == 0 && ::fstat(other, &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/// With EXTPROC, the key for the end of input reads as no bytes.
ssize_t read_typed(int slave, std::span<char> buffer) {
  const ssize_t count = ::read(slave, buffer.data(), buffer.size());
  termios modes{};
  if (count != 0) return count;
  if (::tcgetattr(slave, &modes) != 0) return -1;
  buffer[0] = static_cast<char>(modes.c_cc[VEOF]);
  return 1;
}

bool asks_for_end(int signal) {
  return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM;
}

}  // namespace

bool RelaySession::hear() {
  init::Message message{};
  std::array<int, 4> numbers{};
  const bool heard = init::receive(socket_.get(), message, numbers);
  std::array<sys::Descriptor, 4> given;
  for (std::size_t i = 0; i < given.size(); ++i) given[i].reset(numbers[i]);
  if (!heard) return false;
  switch (message.kind) {
    case Kind::terminal: open_terminal(); break;
    case Kind::pipe: pipes_[message.value] = std::move(given[0]); break;
    case Kind::run: run(message.value, given); break;
    case Kind::resized: send_size(); break;
    case Kind::signal_command:
    case Kind::signal_job:
      if (asks_for_end(message.value)) {
        last_signal_ = message.value;
        impatient_ = end_.has_value();
      }
      link_.send(Packet{id_, message});
      break;
    default: break;
  }
  return true;
}

/// The guest's pty does the echoing and the signals, so this one passes bytes through (EXTPROC).
void RelaySession::open_terminal() {
  constexpr int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  const sys::Descriptor master(::open("/dev/ptmx", flags));
  if (::unlockpt(master.get()) == 0)
    slave_.reset(::ioctl(master.get(), TIOCGPTPEER, flags | O_NONBLOCK));
  termios modes{};
  if (::tcgetattr(slave_.get(), &modes) != 0) {
    init::send(socket_.get(), {Kind::failed, errno});
    return;
  }
  modes.c_lflag |= EXTPROC;
  ::tcsetattr(slave_.get(), TCSANOW, &modes);
  init::send(socket_.get(), {Kind::done}, std::array{master.get()});
}

void RelaySession::run(std::int32_t argument_count, std::span<sys::Descriptor, 4> given) {
  Run run{id_, argument_count};
  ::lseek(given[3].get(), 0, SEEK_SET);
  run.words = sys::read_all(given[3].get(), 16 << 20).value_or("");
  if (slave_) {
    shares_terminal_ = ::isatty(given[0].get()) == 0 || ::isatty(given[1].get()) == 0;
    run.terminal = {terminal_ = last_ += 2, Modes::of(slave_.get())};
    if (!shares_terminal_) run.terminal->modes.local &= ~EXTPROC;
    streams_.add(terminal_, sys::Descriptor(::fcntl(slave_.get(), F_DUPFD_CLOEXEC, 0)),
                 Streams::Direction::both, read_typed);
    outputs_.push_back(terminal_);
    follow(run.terminal->modes);
  }
  // One stream for both keeps their order.
  const bool joins_outputs = is_same_file(given[1].get(), given[2].get());
  attach(run, STDIN_FILENO, std::move(given[0]), true);
  attach(run, STDOUT_FILENO, std::move(given[1]), false);
  if (joins_outputs) {
    run.descriptors.push_back({STDERR_FILENO, run.descriptors.back().stream, false});
  } else {
    attach(run, STDERR_FILENO, std::move(given[2]), false);
  }
  for (auto& [number, pipe] : std::exchange(pipes_, {})) {
    const bool is_input = (::fcntl(pipe.get(), F_GETFL) & O_ACCMODE) == O_RDONLY;
    attach(run, number, std::move(pipe), is_input);
  }
  send_size();
  link_.send(run);
}

void RelaySession::attach(Run& run, int number, sys::Descriptor descriptor, bool is_input) {
  if (::isatty(descriptor.get()) != 0) return run.descriptors.push_back({number, terminal_});
  const StreamId stream = last_ += 2;
  run.descriptors.push_back({number, stream, is_input});
  if (!is_input) outputs_.push_back(stream);
  streams_.add(stream, std::move(descriptor),
               is_input ? Streams::Direction::read : Streams::Direction::write);
}

void RelaySession::send_size() {
  winsize size{};
  if (::ioctl(slave_.get(), TIOCGWINSZ, &size) == 0)
    link_.send(Resize{id_, size.ws_row, size.ws_col, size.ws_xpixel, size.ws_ypixel});
}

/// devbox reads the command's modes from this pty, as it would from the command's own.
void RelaySession::follow(const Modes& modes) {
  const int slave = slave_.get();
  termios settings{};
  if (::tcgetattr(slave, &settings) != 0) return;
  modes.apply_to(settings);
  if (shares_terminal_ && (modes.local & EXTPROC) == 0) {
    ::cfmakeraw(&settings);
  } else {
    settings.c_lflag |= EXTPROC;
  }
  settings.c_oflag = 0;
  settings.c_cc[VMIN] = 1;
  settings.c_cc[VTIME] = 0;
  ::tcsetattr(slave, TCSANOW, &settings);
}

void RelaySession::tell(init::Message message) {
  if (end_) return;
  switch (message.kind) {
    case Kind::stopped:
    case Kind::not_entered:
    case Kind::not_run:
      // devbox may be suspended, and the guest may say any amount.
      std::ignore = sys::send_message(socket_.get(),
                                      {reinterpret_cast<const char*>(&message), sizeof message}, {},
                                      MSG_DONTWAIT);
      return;
    case Kind::ended:
      impatient_ = WIFSIGNALED(message.value) && WTERMSIG(message.value) == last_signal_;
      break;
    case Kind::failed: break;
    default: throw sys::ipc::Malformed();
  }
  end_ = message;
  patience_ends_ = Clock::now() + config::limits::connect_time;
}

bool RelaySession::is_over() {
  if (!end_) return false;
  const auto is_backlogged = std::bind_front(&Streams::is_backlogged, &streams_);
  if (std::ranges::any_of(outputs_, is_backlogged)) {
    patience_ends_ = Clock::now() + config::limits::connect_time;
    return impatient_;
  }
  // Connections end with the sandbox, and their readers get only so long.
  return Clock::now() > patience_ends_ ||
         (drained_ &&
          (id_ != first_session || std::ranges::none_of(streams_.all(), is_backlogged)));
}

void RelaySession::finish() const {
  init::send(socket_.get(), end_.value_or(init::Message{Kind::ended}));
}

void RelaySession::fail() const { init::send(socket_.get(), {Kind::ended, W_EXITCODE(125, 0)}); }

}  // namespace devbox::sandbox::vm
