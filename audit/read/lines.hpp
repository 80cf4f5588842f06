#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace devbox::audit {

/// One line of a file, valid until its reader's next call.
struct Line {
  /// This many bytes after the text may be read, which lets simdjson parse it in place.
  static constexpr std::size_t padding = 64;

  std::string_view text;  ///< Without the newline. Only a part, if no writer makes it so long.
  std::uint64_t offset;
};

/// Reads the whole lines of a file, first to last, in bounded memory.
class ForwardLines {
 public:
  ForwardLines(int fd, std::uint64_t start) : fd_(fd), offset_(start) {}

  /// Nothing once no whole line is left before `end`. A later call finds what was appended since.
  std::optional<Line> next(std::uint64_t end = UINT64_MAX);
  /// Where the next line starts.
  std::uint64_t offset() const { return offset_; }
  bool has_partial_line() const { return !unread_.empty(); }

 private:
  int fd_;
  std::uint64_t offset_;
  std::string buffer_;
  std::string_view unread_;
};

/// Reads the whole lines before `end`, last to first, in bounded memory.
class BackwardLines {
 public:
  BackwardLines(int fd, std::uint64_t end);

  std::optional<Line> next();
  /// Where the lines not yet returned end.
  std::uint64_t offset() const { return start_ + unread_.size(); }

 private:
  std::size_t take_last_line(std::size_t ending);

  int fd_;
  std::uint64_t start_;
  std::string buffer_;
  std::string_view unread_;
};

}  // namespace devbox::audit
