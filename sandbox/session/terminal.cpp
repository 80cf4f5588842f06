#include "sandbox/session/terminal.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "sys/error.hpp"
#include "sys/readable.hpp"

namespace devbox::sandbox {
namespace {

using Clock = sys::EventLoop::Clock;

/// How long typed input is left for another reader of a shared terminal.
constexpr std::chrono::milliseconds offer_time{50};
/// A shell's `fg` sends no signal to a job that is running.
constexpr std::chrono::milliseconds foreground_check_time{200};
constexpr tcflag_t line_input = ICANON | ECHO;

/// Opens the terminal anew, since making the inherited description non-blocking would reach the
/// user's shell.
sys::Descriptor reopen(const std::array<int, 3>& streams) {
  constexpr int flags = O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC;
  const int stream = *std::ranges::find_if(streams, ::isatty);
  int fd = ::tcgetsid(stream) >= 0 ? ::open("/dev/tty", flags) : -1;
  if (fd < 0) fd = ::open(fmt::format("/proc/self/fd/{}", stream).c_str(), flags);
  if (fd < 0) fd = ::fcntl(stream, F_DUPFD_CLOEXEC, 3);
  return sys::Descriptor(sys::checked(fd, "cannot open the terminal"));
}

/// For the result of a read or a write.
bool is_lost(ssize_t count) { return count < 0 && errno != EAGAIN && errno != EINTR; }

/// Writes what fits. What can never be written is dropped.
void write_some(int fd, std::string& bytes) {
  if (bytes.empty()) return;
  const ssize_t count = ::write(fd, bytes.data(), bytes.size());
  if (count >= 0) bytes.erase(0, static_cast<std::size_t>(count));
  if (is_lost(count)) bytes.clear();
}

termios modes_of(int terminal) {
  termios modes{};
  ::tcgetattr(terminal, &modes);
  return modes;
}

}  // namespace

Terminal::Terminal(sys::EventLoop& loop, const std::array<int, 3>& streams, sys::Descriptor master,
                   ImageSource* images)
    : user_(reopen(streams)),
      master_(std::move(master)),
      user_watch_(loop, user_.get(), sys::Watch::Mode::unchanged),
      master_watch_(loop, master_.get()),
      offer_timer_(loop),
      foreground_timer_(loop),
      exclusive_(::isatty(streams[0]) != 0 && ::isatty(streams[1]) != 0) {
  if (images != nullptr) {
    output_filter_.on_copy = std::bind_front(&PasteFilter::note_copy, &paste_.emplace(*images));
  }
  // In the background, the terminal has the modes of the shell's line editor.
  first_modes_ = modes_of(in_foreground() ? user_.get() : master_.get());
  // A pty that starts with EXTPROC is relayed to one in a VM, and stays so.
  if (!exclusive_ || (modes_of(master_.get()).c_lflag & EXTPROC) != 0)
    first_modes_.c_lflag |= EXTPROC;
  sys::checked(::tcsetattr(master_.get(), TCSANOW, &first_modes_), "cannot set up the pty");
  const int on = 1;
  sys::checked(::ioctl(master_.get(), TIOCPKT, &on), "cannot set up the pty");
  ::fcntl(master_.get(), F_SETFL, O_NONBLOCK);
  copy_size();
  if (in_foreground()) follow_modes();
  user_watch_.on_hang_up([this] { hung_up_ = true; });
}

Terminal::~Terminal() { restore(); }

sys::Descriptor Terminal::open_slave() const {
  return sys::Descriptor(sys::checked(
      ::ioctl(master_.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC), "cannot open the pty"));
}

void Terminal::relay() {
  if (hung_up_) return;
  write_some(master_.get(), input_);
  write_some(user_.get(), output_);
  const bool foreground = in_foreground();
  if (!foreground) stale_ = true;
  if (foreground && stale_) follow_modes();
  if (!foreground && !std::exchange(resting_, true))
    foreground_timer_.at(Clock::now() + foreground_check_time, [this] { resting_ = false; });

  // Each side is read only when the other has taken all. Room to write just ends the loop's step.
  if (!input_.empty()) {
    master_watch_.on_writable([] {});
  } else if (foreground && !offering_) {
    user_watch_.on_readable([this] { offer_input(); });
  }
  if (!output_.empty()) {
    user_watch_.on_writable([] {});
  } else {
    master_watch_.on_readable([this] { read_output(); });
  }
}

void Terminal::release() {
  // A pty holds far less; the bound is for a background process that keeps writing.
  constexpr std::size_t most = 1 << 20;
  while (output_.size() < most && read_output()) continue;
  pollfd writable{user_.get(), POLLOUT};
  while (!output_.empty() && ::poll(&writable, 1, -1) >= 0) write_some(user_.get(), output_);
  restore();
  stale_ = true;
}

void Terminal::copy_size() const {
  winsize size{};
  if (::ioctl(user_.get(), TIOCGWINSZ, &size) == 0) ::ioctl(master_.get(), TIOCSWINSZ, &size);
}

bool Terminal::show_notice(const std::string& line) {
  if ((modes_of(master_.get()).c_lflag & ICANON) == 0) return false;
  output_ += line + "\r\n";
  return true;
}

bool Terminal::in_foreground() const {
  const pid_t job = ::tcgetpgrp(user_.get());
  return job < 0 || job == ::getpgrp();
}

void Terminal::follow_modes() {
  stale_ = false;
  copy_size();
  const termios asked = modes_of(master_.get());
  // Without EXTPROC the pty echoes by itself, and no longer reports its changes.
  if ((asked.c_lflag & EXTPROC) == 0) exclusive_ = true;
  if (!exclusive_ && asked.c_lflag == first_modes_.c_lflag) return restore();
  if (!changed_) users_modes_ = modes_of(user_.get());
  termios modes = users_modes_;
  if (exclusive_) {
    ::cfmakeraw(&modes);
  } else {
    modes.c_iflag = asked.c_iflag;
    modes.c_lflag = asked.c_lflag & ~EXTPROC;
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
  }
  changed_ = ::tcsetattr(user_.get(), TCSANOW, &modes) == 0 || changed_;
}

void Terminal::restore() {
  if (changed_ && in_foreground()) ::tcsetattr(user_.get(), TCSANOW, &users_modes_);
  changed_ = false;
}

/// Another reader may have been first, and the descriptor may be one that blocks.
bool Terminal::has_input() const {
  return !hung_up_ && in_foreground() && sys::is_readable(user_.get());
}

/// Until the command sets modes of its own, nothing shows that it reads a shared terminal. It
/// then gets only echoed lines that no other reader has taken in time.
void Terminal::offer_input() {
  if (!has_input()) return;
  if (changed_) return read_input();
  offering_ = true;
  offer_timer_.at(Clock::now() + offer_time, [this] { end_offer(); });
}

void Terminal::end_offer() {
  offering_ = false;
  const bool echoes_lines = (modes_of(user_.get()).c_lflag & line_input) == line_input;
  if (echoes_lines && has_input()) read_input();
}

void Terminal::read_input() {
  std::array<char, 4096> block;
  const ssize_t count = ::read(user_.get(), block.data(), block.size());
  if (is_lost(count)) hung_up_ = true;
  std::string typed;
  if (count > 0) input_filter_.pass_input({block.data(), static_cast<std::size_t>(count)}, typed);
  input_queries_.drop_replies(typed);
  if (paste_) {
    paste_->pass_input(typed, input_);
  } else {
    input_ += typed;
  }
  if (is_raw() && input_.find(static_cast<char>(users_modes_.c_cc[VINTR])) != std::string::npos)
    relayed_interrupt_ = true;
  if (count == 0) input_ += static_cast<char>(modes_of(master_.get()).c_cc[VEOF]);
}

bool Terminal::read_output() {
  std::array<char, 16384> packet;
  const ssize_t count = ::read(master_.get(), packet.data(), packet.size());
  if (is_lost(count)) hung_up_ = true;
  if (count <= 0) return false;
  const std::size_t before = output_.size();
  if (packet[0] == TIOCPKT_DATA)
    output_filter_.pass_output({packet.data() + 1, static_cast<std::size_t>(count - 1)}, output_);
  output_queries_.cancel_requests(output_, before);
  if ((packet[0] & TIOCPKT_IOCTL) != 0) stale_ = true;
  return true;
}

}  // namespace devbox::sandbox
