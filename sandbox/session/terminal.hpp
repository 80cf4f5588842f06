#pragma once

#include <termios.h>

#include <array>
#include <optional>
#include <string>

#include "sandbox/session/clipboard_filter.hpp"
#include "sandbox/session/host_query_filter.hpp"
#include "sandbox/session/paste/filter.hpp"
#include "sys/descriptor.hpp"
#include "sys/events/loop.hpp"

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
  Terminal(sys::EventLoop& loop, const std::array<int, 3>& streams, sys::Descriptor master,
           ImageSource* images);
  /// Gives the terminal its modes back.
  ~Terminal();

  /// The command's end of the pty.
  sys::Descriptor open_slave() const;

  /// Writes what is due, and has the loop wait for more. Call it before each of the loop's steps.
  void relay();
  /// Whether the user's terminal or the pty has hung up.
  bool has_hung_up() const { return hung_up_; }
  /// Shows all that the command has written, and gives the terminal its modes back until the next
  /// `relay`.
  void release();
  void copy_size() const;

  /// Whether keys such as Ctrl-Z bypass the user's terminal and its foreground job.
  bool is_raw() const { return changed_ && exclusive_; }
  /// Whether the user has typed Ctrl-C while it was so.
  bool relayed_interrupt() const { return relayed_interrupt_; }
  /// Shows a line of devbox's own, unless the command is drawing the screen.
  bool show_notice(const std::string& line);

 private:
  bool in_foreground() const;
  void follow_modes();
  void restore();
  bool has_input() const;
  void offer_input();
  void end_offer();
  void read_input();
  bool read_output();

  sys::Descriptor user_;
  sys::Descriptor master_;
  sys::Watch user_watch_;
  sys::Watch master_watch_;
  sys::Timer offer_timer_;
  sys::Timer foreground_timer_;
  bool exclusive_;
  termios users_modes_{};
  termios first_modes_{};  ///< The pty's, before the command ran.
  bool changed_ = false;   ///< The user's terminal does not have `users_modes_`.
  bool stale_ = true;      ///< `follow_modes` is due.
  bool relayed_interrupt_ = false;
  bool hung_up_ = false;
  bool offering_ = false;  ///< Typed input is left to other readers, until `offer_timer_`.
  bool resting_ = false;   ///< It was in the background, and looks again at `foreground_timer_`.
  ClipboardFilter input_filter_;
  ClipboardFilter output_filter_;
  HostQueryFilter input_queries_;
  HostQueryFilter output_queries_;
  std::optional<PasteFilter> paste_;
  std::string input_;
  std::string output_;
};

}  // namespace devbox::sandbox
