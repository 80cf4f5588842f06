#include "sandbox/session/clipboard_filter.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace devbox::sandbox {
namespace {

constexpr unsigned xterm_clipboard = 52;
constexpr unsigned kitty_clipboard = 5522;

constexpr char bell = '\a';
constexpr char cancel = '\x18';
constexpr char escape = '\x1b';
// The one-byte forms of OSC and ST. In UTF-8 they follow 0xc2.
constexpr char command_start = '\x9d';
constexpr char string_end = '\x9c';

bool is_control(char byte) { return static_cast<unsigned char>(byte) < ' ' || byte == '\x7f'; }

}  // namespace

/// Terminals differ in what interrupts a sequence, so only what ends it in all of them counts.
void ClipboardFilter::follow(char byte) {
  // After any other high byte it is part of a letter.
  const auto before = static_cast<unsigned char>(std::exchange(previous_, byte));
  const bool is_start = byte == command_start && (before < 0x80 || before == 0xc2);
  if (byte == bell || (state_ == State::escape && byte == '\\')) command_ = 0;
  if (byte == escape) {
    state_ = State::escape;
  } else if (is_start || (state_ == State::escape && byte == ']')) {
    state_ = State::number;
    number_ = 0;
  } else if (state_ == State::number && byte >= '0' && byte <= '9') {
    number_ = std::min(10 * number_ + static_cast<unsigned>(byte - '0'), 10 * kitty_clipboard);
  } else if (!is_control(byte)) {
    const bool begins = state_ == State::number && byte == ';';
    if (begins && (number_ == xterm_clipboard || number_ == kitty_clipboard)) command_ = number_;
    state_ = State::text;
  }
}

/// Any byte that may end the write in some terminal ends it here, and what follows counts as
/// another.
void ClipboardFilter::note_copy(bool was_copying, char byte) {
  constexpr std::size_t longest = 4 << 20;
  if (!was_copying) return;
  if (!is_control(byte) && static_cast<unsigned char>(byte) < 0x80) {
    if (copy_.size() <= longest) copy_ += copy_.size() < longest ? byte : cancel;
    return;
  }
  if (byte != bell && byte != escape) copy_ += cancel;
  // A request is cancelled.
  if (!copy_.empty() && !copy_.ends_with(";?")) on_copy(copy_);
  copy_.clear();
}

void ClipboardFilter::pass_output(std::string_view bytes, std::string& out) {
  const std::size_t start = out.size();
  out.append(bytes);
  for (char& byte : std::span(out).subspan(start)) {
    const bool was_copying = command_ == xterm_clipboard && !(previous_ == escape && byte == '\\');
    follow(byte);
    if (on_copy) note_copy(was_copying, byte);
    // Requests read "52;c;?" and "5522;type=read".
    if (command_ != 0 && byte == (command_ == xterm_clipboard ? '?' : '=')) byte = cancel;
  }
}

void ClipboardFilter::pass_input(std::string_view bytes, std::string& out) {
  for (const char byte : bytes) {
    // A reply is printable, so no key such as Ctrl-C is lost to one that never ends.
    if (is_control(byte) || byte == string_end) command_ = 0;
    if (command_ == 0) out.push_back(byte);
    follow(byte);
  }
}

}  // namespace devbox::sandbox
