#include "sandbox/session/output_file.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sys/error.hpp"

namespace devbox::sandbox {

bool OutputFile::copy() const {
  int left = 0;
  ::ioctl(pipe.get(), FIONREAD, &left);
  std::array<char, 65536> block;
  // One read more than that finds the end, and a writer that never rests holds nothing up.
  while (left >= 0) {
    const ssize_t count = ::read(pipe.get(), block.data(), block.size());
    if (count <= 0) return count < 0;
    left -= static_cast<int>(count);
    if (!sys::write_all(file.get(), {block.data(), static_cast<std::size_t>(count)}))
      sys::throw_errno("cannot write the command's output");
  }
  return true;
}

OutputStreams::OutputStreams(int output, int errors) : streams{output, errors} {
  struct stat last{};
  for (int& stream : streams) {
    struct stat status{};
    if (::fstat(stream, &status) != 0 || !S_ISREG(status.st_mode)) continue;
    if (files.empty() || status.st_dev != last.st_dev || status.st_ino != last.st_ino) {
      sys::Pipe pipe = sys::make_pipe();
      ::fcntl(pipe.read.get(), F_SETFL, O_NONBLOCK);
      files.push_back({std::move(pipe.read),
                       sys::Descriptor(sys::checked(::fcntl(stream, F_DUPFD_CLOEXEC, 0),
                                                    "cannot keep the command's output"))});
      write_ends.push_back(std::move(pipe.write));
    }
    last = status;
    stream = write_ends.back().get();
  }
}

}  // namespace devbox::sandbox
