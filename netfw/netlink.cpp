#include "netfw/netlink.hpp"

#include <sys/socket.h>

#include <cerrno>

namespace devbox::netfw {

bool NetlinkRequest::send(int socket, const NetlinkVisitor& visit) const {
  if (::send(socket, message_, message_->nlmsg_len, 0) < 0) return false;
  int state = MNL_CB_OK;
  while (state == MNL_CB_OK) state = receive_netlink(socket, visit);
  return state == MNL_CB_STOP;
}

int receive_netlink(int socket, const NetlinkVisitor& visit) {
  alignas(nlmsghdr) std::array<char, 32768> buffer;
  const ssize_t size = TEMP_FAILURE_RETRY(::recv(socket, buffer.data(), buffer.size(), 0));
  if (size < 0) return MNL_CB_ERROR;
  const auto show = [](const nlmsghdr* message, void* data) {
    const auto& visitor = *static_cast<const NetlinkVisitor*>(data);
    if (visitor) visitor(*message);
    return MNL_CB_OK;
  };
  return ::mnl_cb_run(buffer.data(), static_cast<std::size_t>(size), 0, 0, show,
                      const_cast<NetlinkVisitor*>(&visit));
}

}  // namespace devbox::netfw
