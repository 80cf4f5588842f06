#include "sandbox/session/host_query_filter.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

using Text = std::string_view;

constexpr char cancel = '\x18';
constexpr char escape = '\x1b';

constexpr auto requests = std::to_array<Text>({
    "P@kitty-",   // kitty's remote control, which reads and types into other windows
    "]5113;",     // kitty's file transfer
    "]1337;Re",   // iTerm2's ReportVariable and RequestUpload
    "]1337;Copy"  // and its other way to write the clipboard, where pasted paths are not tracked
});
/// Those, and the window's title and its icon's.
constexpr auto replies = std::to_array<Text>({"P@kitty-", "]5113;", "]1337;", "]l", "]L"});
constexpr std::size_t longest_start = 16;

bool is_control(char byte) { return static_cast<unsigned char>(byte) < ' ' || byte == '\x7f'; }
using sys::is_digit;

/// What ESC would be followed by in place of this C1 control, or 0.
char long_form(char byte) {
  const bool starts = byte == '\x90' || byte == '\x9b' || byte == '\x9d' || byte == '\x9f';
  return starts ? static_cast<char>(byte - 0x40) : '\0';
}

}  // namespace

bool HostQueryFilter::follow(char byte) {
  // After any high byte but 0xc2, a C1 control is part of a letter.
  const auto before = static_cast<unsigned char>(std::exchange(previous_, byte));
  const char start = before < 0x80 || before == 0xc2 ? long_form(byte) : '\0';
  if (byte == escape) escaped_ = true;
  if (is_control(byte)) return false;
  if (std::exchange(escaped_, false) || start != 0) {
    sequence_.assign(1, start != 0 ? start : byte);
    return true;
  }
  if (sequence_.empty()) return false;
  const char kind = sequence_.front();
  const char last = sequence_.back();
  if (kind == '[' && sequence_.size() > 1 && last >= '@') {
    sequence_.clear();
    return false;
  }
  // A number may have any count of zeros in front.
  if (byte == '0' && (kind == '[' || kind == ']') && !is_digit(last)) return true;
  if (sequence_.size() >= longest_start) {
    // These are told by their ends too, however long they are.
    if (kind != '[' && kind != '_') {
      sequence_.clear();
      return false;
    }
    sequence_.erase(longest_start / 2, 1);
  }
  sequence_ += byte;
  // The picture itself follows.
  if (kind == '_' && byte == ';') sequence_.clear();
  return true;
}

bool HostQueryFilter::is_request() const {
  const Text text = sequence_;
  if (text.starts_with('[')) {
    const bool title = text.ends_with('t') &&
                       (text.starts_with("[20") || text.starts_with("[21")) && !is_digit(text[3]);
    // The checksum of a rectangle gives away its text, one cell at a time.
    return title || text.ends_with("*y");
  }
  // kitty's graphics can name a file or shared memory of the host, and report whether it exists.
  if (text.starts_with("_G"))
    return text.substr(0, text.size() - 1).ends_with("t=") && text.back() != 'd';
  return std::ranges::count(requests, text) > 0;
}

void HostQueryFilter::cancel_requests(std::string& bytes, std::size_t from) {
  for (char& byte : std::span(bytes).subspan(from)) {
    if (!follow(byte) || !is_request()) continue;
    byte = cancel;
    // A terminal that passes over the CAN would take the next byte in its place.
    sequence_.pop_back();
  }
}

void HostQueryFilter::drop_replies(std::string& bytes) {
  const auto is_dropped = [&](char byte) {
    // A reply is printable, so no key such as Ctrl-C is lost to one that never ends.
    if (is_control(byte) || byte == '\x9c') in_reply_ = false;
    const bool dropped = in_reply_;
    if (follow(byte) && std::ranges::count(replies, sequence_) > 0) in_reply_ = true;
    return dropped;
  };
  std::size_t kept = 0;
  for (const char byte : bytes) {
    if (!is_dropped(byte)) bytes[kept++] = byte;
  }
  bytes.resize(kept);
}

}  // namespace devbox::sandbox
