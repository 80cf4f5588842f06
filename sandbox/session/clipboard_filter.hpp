#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace devbox::sandbox {

/// Keeps the sandbox from reading the clipboard through the terminal, by OSC 52 or by kitty's OSC
/// 5522. Writing it by OSC 52 still works. One object follows one direction of one stream, and
/// holds no byte back.
class ClipboardFilter {
 public:
  /// Appends the command's `bytes` to `out`, with a CAN in place of what makes a request.
  void pass_output(std::string_view bytes, std::string& out);
  /// Appends the terminal's `bytes` to `out`, less the content of a reply. A request can get there
  /// by other ways, such as a pager, or in pieces that a multiplexer joins.
  void pass_input(std::string_view bytes, std::string& out);

  /// If set, gets the parameters of each write to the clipboard. Very long ones end in a CAN.
  std::function<void(std::string_view)> on_copy;

 private:
  enum class State { text, escape, number };

  void follow(char byte);
  void note_copy(bool was_copying, char byte);

  State state_ = State::text;
  std::string copy_;
  char previous_ = 0;
  unsigned number_ = 0;
  unsigned command_ = 0;  ///< The clipboard command whose parameters have begun, or 0.
};

}  // namespace devbox::sandbox
