#pragma once

#include <termios.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "sys/descriptor.hpp"
#include "sys/signals.hpp"

namespace devbox::cli {

/// The terminal, taken over for a full-screen view and given back as it was.
class Screen {
 public:
  static constexpr char quit = 'q';
  static constexpr char up = 'k';
  static constexpr char down = 'j';

  /// Throws unless standard input and output are terminals.
  Screen();
  ~Screen();

  /// Shows the lines that `draw` makes for this many rows and columns. The terminal clips them.
  void show(const std::function<std::vector<std::string>(std::size_t, std::size_t)>& draw);
  /// The keys that are pressed within `time`. A signal to end counts as `quit`; a paste, as
  /// nothing.
  std::string keys(std::chrono::milliseconds time);

 private:
  termios before_{};
  sys::BlockedSignals blocked_;
  sys::Descriptor signals_;
  std::string shown_;
  bool pasting_ = false;
};

/// `text` in parts of at most `columns` bytes, none of which ends within a character.
std::vector<std::string_view> wrapped(std::string_view text, std::size_t columns);

}  // namespace devbox::cli
