#include "sandbox/session/input_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#ifndef OPEN_TREE_CLONE
#include <linux/mount.h>  // Before 2.36 the C library has no names for the new mount calls.
#endif

#include "sys/error.hpp"
#include "sys/forked_child.hpp"
#include "sys/message.hpp"

namespace devbox::sandbox {
namespace {

/// Runs in a child of a process with threads, so it makes only system calls.
void send_read_only(const char* path, int socket) {
  mount_attr attributes{.attr_set = MOUNT_ATTR_RDONLY};
  if (::unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return;
  const long tree = ::syscall(SYS_open_tree, AT_FDCWD, path, OPEN_TREE_CLONE);
  if (::syscall(SYS_mount_setattr, tree, "", AT_EMPTY_PATH, &attributes, sizeof attributes) != 0 ||
      ::dup2(static_cast<int>(tree), STDIN_FILENO) < 0) {
    return;
  }
  const int file = ::open("/proc/self/fd/0", O_RDONLY);
  std::ignore = sys::send_message(socket, "+", {&file, 1});
}

sys::Descriptor open_read_only(const sys::Path& path) {
  auto [ours, theirs] = sys::make_socket_pair();
  const int socket = theirs.get();
  const sys::ForkedChild child({"devbox-stdin", "the opener of standard input", {socket}},
                               [&] { send_read_only(path.c_str(), socket); });
  theirs.reset();
  char mark = 0;
  int file = -1;
  sys::receive_message(ours.get(), {&mark, 1}, {&file, 1});
  return sys::Descriptor(file);
}

}  // namespace

InputFile::InputFile(int stream) : stream_(stream) {
  const std::string link = fmt::format("/proc/self/fd/{}", stream);
  struct stat given{};
  if (::fstat(stream, &given) != 0 || !S_ISREG(given.st_mode) || given.st_nlink == 0 ||
      (::fcntl(stream, F_GETFL) & O_ACCMODE) != O_RDONLY ||
      (given.st_uid != ::geteuid() && ::access(link.c_str(), W_OK) != 0)) {
    return;
  }
  copy_ = open_read_only(std::filesystem::read_symlink(link));
  struct stat opened{};
  if (::fstat(copy_.get(), &opened) != 0 || opened.st_dev != given.st_dev ||
      opened.st_ino != given.st_ino) {
    throw sys::Error("cannot keep the file on stdin read-only",
                     "pipe it in: cat FILE | devbox ...");
  }
  original_.reset(::fcntl(stream, F_DUPFD_CLOEXEC, 3));
  ::lseek(copy_.get(), ::lseek(stream, 0, SEEK_CUR), SEEK_SET);
}

InputFile::~InputFile() {
  if (copy_) ::lseek(original_.get(), ::lseek(copy_.get(), 0, SEEK_CUR), SEEK_SET);
}

}  // namespace devbox::sandbox
