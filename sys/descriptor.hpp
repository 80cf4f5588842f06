#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace devbox::sys {

/// The one owner of a file descriptor. Descriptors are close-on-exec from birth.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Descriptor() { reset(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  /// Closes the descriptor held so far. Leaves errno alone.
  void reset(int fd = -1);

 private:
  int fd_ = -1;
};

struct Pipe {
  Descriptor read;
  Descriptor write;
};

Pipe make_pipe();

/// An anonymous file that holds `content`, positioned at its start.
Descriptor memory_file(std::string_view content);

/// Writes all of `bytes` to a blocking descriptor. False, with errno set, on failure.
[[nodiscard]] bool write_all(int fd, std::string_view bytes);

/// Reads a blocking descriptor to its end. Nothing, with errno set, on failure; EFBIG past `limit`.
std::optional<std::string> read_all(int fd, std::size_t limit);

}  // namespace devbox::sys
