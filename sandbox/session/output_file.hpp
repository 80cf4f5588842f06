#pragma once

#include <array>
#include <vector>

#include "sys/descriptor.hpp"

namespace devbox::sandbox {

/// A file that stdout or stderr is redirected to. Through /proc/self/fd the sandbox could open it
/// again, to read or truncate it, so it gets a pipe that devbox copies from.
struct OutputFile {
  /// Copies what the pipe holds now, without waiting for more. False once every writer has gone.
  /// Throws if the file takes no more.
  bool copy() const;

  sys::Descriptor pipe;
  sys::Descriptor file;
};

/// The command's stdout and stderr, with a pipe for each that is a regular file. If both are one
/// file they share a pipe, which keeps their order.
struct OutputStreams {
  OutputStreams(int output, int errors);

  std::array<int, 2> streams;
  std::vector<sys::Descriptor> write_ends;  ///< To be closed once the command has them.
  std::vector<OutputFile> files;
};

}  // namespace devbox::sandbox
