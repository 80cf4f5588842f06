#pragma once

#include <string>
#include <string_view>

namespace devbox::sandbox {

/// Keeps the sandbox from asking the terminal about the host: its files, its other windows, its
/// title, and what the screen showed before. `ClipboardFilter` covers the clipboard. One object
/// follows one direction of one stream, and holds no byte back.
class HostQueryFilter {
 public:
  /// Puts a CAN in place of the byte that would make the command's `bytes` such a request.
  /// Those before `from` have passed already.
  void cancel_requests(std::string& bytes, std::size_t from);
  /// Takes the content of a reply out of the terminal's `bytes`, for a request that got there
  /// another way.
  void drop_replies(std::string& bytes);

 private:
  /// False if `byte` is no part of a sequence.
  bool follow(char byte);
  bool is_request() const;

  /// What matters of the sequence so far, starting with the byte after ESC. Empty outside one.
  std::string sequence_;
  char previous_ = 0;
  bool escaped_ = false;
  bool in_reply_ = false;
};

}  // namespace devbox::sandbox
