#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <span>
#include <string_view>

/// Packets with descriptors attached, over Unix sockets: the layer below sys/ipc. All inline and on
/// the C library alone, because the sandbox's init links nothing else.
namespace devbox::sys {

inline constexpr std::size_t descriptors_per_message = 16;

/// Sends `bytes`, which must not be empty, as one message. False, with errno set, on failure.
[[nodiscard]] inline bool send_message(int socket, std::string_view bytes,
                                       std::span<const int> descriptors = {}, int flags = 0) {
  errno = EMSGSIZE;
  if (descriptors.size() > descriptors_per_message) return false;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int) * descriptors_per_message)> control{};
  iovec data{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  if (!descriptors.empty()) {
    message.msg_control = control.data();
    message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), descriptors.data(), descriptors.size_bytes());
  }
  return TEMP_FAILURE_RETRY(::sendmsg(socket, &message, flags | MSG_NOSIGNAL)) ==
         static_cast<ssize_t>(bytes.size());
}

/// Receives one message, and returns its size: 0 at the end, -1 with errno set on failure. The
/// caller owns what lands in `descriptors`, whose other places become -1. Surplus ones are closed.
inline ssize_t receive_message(int socket, std::span<char> buffer, std::span<int> descriptors = {},
                               int flags = 0) {
  for (int& fd : descriptors) fd = -1;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int) * descriptors_per_message)> control;
  iovec data{buffer.data(), buffer.size()};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  ssize_t size = 0;
  // A peer that ends with a message unread resets the connection, ahead of what it sent last.
  do {
    size = ::recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
  } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
  const cmsghdr* header = size < 0 ? nullptr : CMSG_FIRSTHDR(&message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return size;
  for (std::size_t i = 0; CMSG_LEN(sizeof(int) * i) < header->cmsg_len; ++i) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(header) + sizeof(int) * i, sizeof fd);
    if (i < descriptors.size()) {
      descriptors[i] = fd;
    } else {
      ::close(fd);
    }
  }
  return size;
}

}  // namespace devbox::sys
