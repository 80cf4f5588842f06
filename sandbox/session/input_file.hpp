#pragma once

#include "sys/descriptor.hpp"

namespace devbox::sandbox {

/// Keeps a file that is redirected to stdin read-only. Through /proc/self/fd/0 the sandbox could
/// open it again for writing, so it gets the file by way of a read-only mount.
class InputFile {
 public:
  /// Anything but a read-only descriptor of a file that the user could change passes as it is.
  explicit InputFile(int stream);
  /// Leaves the original at the offset that the command reached.
  ~InputFile();

  int get() const { return copy_ ? copy_.get() : stream_; }

 private:
  int stream_;
  sys::Descriptor original_;
  sys::Descriptor copy_;
};

}  // namespace devbox::sandbox
