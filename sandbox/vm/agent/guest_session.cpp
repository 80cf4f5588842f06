#include "sandbox/vm/agent/guest_session.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include <algorithm>
#include <csignal>

#include "sys/process.hpp"

namespace devbox::sandbox::vm {
namespace {

using init::Kind;

/// No pipe holds more, and a process that an `exec` left behind may never stop writing.
constexpr std::uint64_t most_left_in_pipe = 1 << 20;

/// Reads a pty's master in packet mode, and tells the relay when the modes have changed.
struct TerminalReader {
  ssize_t operator()(int master, std::span<char> buffer) {
    char status = 0;
    const std::array<iovec, 2> parts{{{&status, 1}, {buffer.data(), buffer.size()}}};
    const ssize_t count = ::readv(master, parts.data(), parts.size());
    if (count <= 0) return count;
    if (Modes now = Modes::of(master); now != last.modes) {
      last.modes = std::move(now);
      link->send(last);
    }
    errno = EAGAIN;
    return count > 1 ? count - 1 : -1;
  }

  Link* link;
  ModesChanged last;
};

}  // namespace

sys::Descriptor GuestSession::open_terminal(const Run::Terminal& terminal) {
  init::Message reply{};
  int number = -1;
  init::send(socket_.get(), {Kind::terminal});
  init::receive(socket_.get(), reply, {&number, 1});
  sys::Descriptor master(number);
  termios modes{};
  ::tcgetattr(number, &modes);
  terminal.modes.apply_to(modes);
  ::tcsetattr(number, TCSANOW, &modes);
  const int on = 1;
  ::ioctl(number, TIOCPKT, &on);
  ::fcntl(number, F_SETFL, O_NONBLOCK);
  sys::Descriptor slave(::ioctl(number, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
  terminal_ = terminal.stream;
  outputs_[terminal_];
  streams_.add(terminal_, std::move(master), Streams::Direction::both,
               TerminalReader{&link_, {id_, terminal.modes}});
  resize(size_);
  return slave;
}

void GuestSession::run(const Run& run, const Boot& boot) {
  std::map<StreamId, sys::Descriptor> ends;  // The command's.
  if (run.terminal) ends[run.terminal->stream] = open_terminal(*run.terminal);
  const sys::Descriptor words = sys::memory_file(run.words);
  std::array given{-1, -1, -1, words.get()};
  for (const auto& [number, stream, is_input] : run.descriptors) {
    if (!ends.contains(stream)) {
      sys::Pipe pipe = sys::make_pipe();
      sys::checked(::fchown(pipe.read.get(), boot.user, boot.group), "cannot give away a pipe");
      sys::Descriptor& own = is_input ? pipe.write : pipe.read;
      ::fcntl(own.get(), F_SETFL, O_NONBLOCK);
      ends[stream] = std::move(is_input ? pipe.read : pipe.write);
      if (!is_input) outputs_[stream];
      streams_.add(stream, std::move(own),
                   is_input ? Streams::Direction::write : Streams::Direction::read);
    }
    const int end = ends[stream].get();
    if (number <= STDERR_FILENO) {
      given.at(number) = end;
    } else {
      init::send(socket_.get(), {Kind::pipe, number}, std::array{end});
    }
  }
  if (!init::send(socket_.get(), {Kind::run, run.argument_count}, given))
    link_.send(Packet{id_, {Kind::failed, errno}});
}

void GuestSession::resize(const Resize& size) {
  size_ = size;
  const winsize window{size.rows, size.columns, size.width, size.height};
  ::ioctl(streams_.descriptor(terminal_), TIOCSWINSZ, &window);
}

void GuestSession::hear() {
  init::Message message{};
  // The init goes silent only when it is killed, and the command with it.
  if (!init::receive(socket_.get(), message)) message = {Kind::ended, SIGKILL};
  // What a program prints as it stops must be on the screen before the user's prompt.
  streams_.pump(terminal_);
  link_.send(Packet{id_, message});
  if (message.kind != Kind::ended && message.kind != Kind::failed) return;
  ended_ = true;
  if (id_ == first_session) {
    for (const StreamId stream : streams_.all()) outputs_[stream] = UINT64_MAX;
  } else {
    for (auto& [stream, end] : outputs_) end = streams_.bytes_read(stream) + most_left_in_pipe;
  }
}

bool GuestSession::take_drained() {
  if (!ended_ || drained_) return false;
  std::erase_if(outputs_, [this](const auto& output) {
    return !streams_.has_unread(output.first) || streams_.bytes_read(output.first) >= output.second;
  });
  drained_ = outputs_.empty();
  return drained_;
}

}  // namespace devbox::sandbox::vm
