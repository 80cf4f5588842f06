#pragma once

#include <linux/fuse.h>

#include <chrono>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include "sys/descriptor.hpp"

/// The kernel's FUSE protocol (fuse(4), linux/fuse.h), spoken directly: the libfuse of the oldest
/// supported systems knows neither `O_TMPFILE` nor mappings of files with direct I/O.
namespace devbox::workspace::view {

/// One request. Its bytes are valid until the next is read.
class Request {
 public:
  explicit Request(std::string_view bytes) : bytes_(bytes), rest_(bytes) {
    header = take<fuse_in_header>();
  }

  /// The next argument. What an older kernel does not send reads as zero.
  template <typename Argument>
  Argument take(std::size_t size = sizeof(Argument)) {
    Argument argument{};
    size = std::min(size, rest_.size());
    rest_.copy(reinterpret_cast<char*>(&argument), size);
    rest_.remove_prefix(size);
    return argument;
  }
  /// The next name. A NUL follows it.
  std::string_view take_name();
  std::string_view rest() const { return rest_; }
  std::string_view bytes() const { return bytes_; }

  fuse_in_header header{};

 private:
  std::string_view bytes_;
  std::string_view rest_;
};

/// Every name that the view handles, from a request, an event or a string, has a NUL after it.
inline const char* c_string(std::string_view name) { return name.data(); }

/// Ends the request with this error number.
[[noreturn]] void fail(int error);

/// Passes on the result of a system call, or fails with its error.
template <typename Result>
Result must(Result result) {
  if (result < 0) fail(errno);
  return result;
}

/// Thrown to have a request served again: when the host has changed something, or at `until`.
struct Postponed {
  std::chrono::steady_clock::time_point until;
};

template <typename Value>
std::string_view bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

class Connection {
 public:
  /// The most data in one request or reply.
  static constexpr std::size_t most_data = 1 << 20;

  /// `device` is the /dev/fuse of a mount.
  explicit Connection(sys::Descriptor device);

  int descriptor() const { return device_.get(); }
  /// The next request, or nothing if none waits.
  std::string_view receive();

  /// Answers `FUSE_INIT`.
  void negotiate(Request& request);
  /// Whether a file that is opened for direct I/O can be mapped, as it can since Linux 6.6.
  bool maps_direct_files() const { return maps_direct_files_; }

  // Any thread may reply.
  void reply(std::uint64_t unique, std::string_view first = {}, std::string_view second = {}) const;
  void reply_error(std::uint64_t unique, int error) const;

  /// Has the kernel ask for a node's attributes again. It takes no lock that a request can hold, so
  /// unlike other notifications it is safe on the thread that serves them.
  void expire_attributes(std::uint64_t node) const;
  /// Puts a whole file into the kernel's cache. It would wait for ever for a read under way.
  void store(std::uint64_t node, std::string_view content) const;
  /// Tells the kernel that a file has at least this size.
  void grow(std::uint64_t node, std::uint64_t size) const;

 private:
  sys::Descriptor device_;
  static constexpr std::size_t buffer_bytes = most_data + 4096;
  std::unique_ptr<char[]> buffer_;
  bool maps_direct_files_ = false;
};

/// Writes one reply, or with a `unique` of zero a notification whose code is `status`.
void send(int device, std::uint64_t unique, int status, std::string_view first,
          std::string_view second = {});

}  // namespace devbox::workspace::view
