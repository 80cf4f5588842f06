#pragma once

#include <poll.h>
#include <termios.h>

#include <array>
#include <chrono>
#include <optional>
#include <span>
#include <string>

#include "sandbox/session/clipboard_filter.hpp"
#include "sandbox/session/host_query_filter.hpp"
#include "sandbox/session/paste/filter.hpp"
#include "sys/descriptor.hpp"

namespace devbox::sandbox {

/// Relays between the user's terminal and the command's own pty, which is all the sandbox sees.
///
/// With stdin and stdout both on it, the terminal is the command's alone: it goes raw, and the pty
/// does the echoing and the signals. Otherwise a pager or a password prompt in the same pipeline
/// may need it. Then the terminal keeps its line discipline and takes on the modes that the
/// command sets, and the pty passes bytes through (EXTPROC).
class Terminal {
 public:
  /// `streams` are the command's standard streams, of which at least one is a terminal.
  /// `images`, if not null, takes what the user pastes, and must outlive it.
  Terminal(const std::array<int, 3>& streams, sys::Descriptor master, ImageSource* images);
  /// Gives the terminal its modes back.
  ~Terminal();

  /// The command's end of the pty.
  sys::Descriptor open_slave() const;

  /// Fills in what to wait for. Returns for how many milliseconds, or -1.
  int prepare(std::span<pollfd, 2> watched);
  /// Moves what is ready. False once the user's terminal or the pty has hung up.
  bool transfer(std::span<const pollfd, 2> watched);
  /// Shows all that the command has written, and gives the terminal its modes back until the next
  /// `prepare`.
  void release();
  void copy_size() const;

  /// Whether keys such as Ctrl-Z bypass the user's terminal and its foreground job.
  bool is_raw() const { return changed_ && exclusive_; }
  /// Whether the user has typed Ctrl-C while it was so.
  bool relayed_interrupt() const { return relayed_interrupt_; }
  /// Shows a line of devbox's own, unless the command is drawing the screen.
  bool show_notice(const std::string& line);

 private:
  using Clock = std::chrono::steady_clock;

  bool in_foreground() const;
  void follow_modes();
  void restore();
  bool may_take_input();
  bool read_input();
  bool read_output();

  sys::Descriptor user_;
  sys::Descriptor master_;
  bool exclusive_;
  termios users_modes_{};
  termios first_modes_{};  ///< The pty's, before the command ran.
  bool changed_ = false;   ///< The user's terminal does not have `users_modes_`.
  bool stale_ = true;      ///< `follow_modes` is due.
  bool relayed_interrupt_ = false;
  std::optional<Clock::time_point> offered_until_;
  ClipboardFilter input_filter_;
  ClipboardFilter output_filter_;
  HostQueryFilter input_queries_;
  HostQueryFilter output_queries_;
  std::optional<PasteFilter> paste_;
  std::string input_;
  std::string output_;
};

}  // namespace devbox::sandbox
