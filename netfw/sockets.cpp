#include "netfw/sockets.hpp"

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>

#include <cstring>

#include "netfw/conntrack.hpp"
#include "netfw/netlink.hpp"
#include "netfw/plan.hpp"

namespace devbox::netfw {
namespace {

const inet_diag_msg& entry_of(const nlmsghdr& message) {
  return *static_cast<const inet_diag_msg*>(::mnl_nlmsg_get_payload(&message));
}

void copy(const config::Address& address, void* target) {
  std::memcpy(target, address.bytes().data(), address.bytes().size());
}

}  // namespace

sys::Descriptor listen_at(const SocketSource& sockets, const SocketAddress& address) {
  sys::Descriptor socket = sockets(address.family(), SOCK_STREAM | SOCK_NONBLOCK, 0);
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (::bind(socket.get(), address.get(), address.size()) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    socket.reset();
  }
  return socket;
}

int SocketTable::socket() {
  if (!socket_) socket_ = inside_(AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG);
  return socket_.get();
}

std::optional<std::uint32_t> SocketTable::inode(const Flow& flow) {
  const std::lock_guard lock(mutex_);
  const auto found = look_up(flow);
  if (found || !flow.tcp || !flow.source.is_v4()) return found;
  if (!conntrack_) conntrack_ = inside_(AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER);
  Flow original = flow;
  original.source_port = original_source_port(conntrack_.get(), flow).value_or(flow.source_port);
  return original.source_port != flow.source_port ? look_up(original) : std::nullopt;
}

std::optional<std::uint32_t> SocketTable::look_up(const Flow& flow) {
  inet_diag_req_v2 query{
      .sdiag_family = static_cast<std::uint8_t>(flow.source.is_v4() ? AF_INET : AF_INET6),
      .sdiag_protocol = static_cast<std::uint8_t>(flow.tcp ? IPPROTO_TCP : IPPROTO_UDP),
      .id = {.idiag_sport = htons(flow.source_port),
             .idiag_dport = htons(flow.destination_port),
             .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
  copy(flow.source, query.id.idiag_src);
  copy(flow.destination, query.id.idiag_dst);
  if (!flow.tcp) {
    // The kernel finds a UDP socket as it would for an arriving packet.
    std::swap(query.id.idiag_src, query.id.idiag_dst);
    std::swap(query.id.idiag_sport, query.id.idiag_dport);
  }
  std::optional<std::uint32_t> found;
  NetlinkRequest(SOCK_DIAG_BY_FAMILY, 0, query).send(socket(), [&](const nlmsghdr& message) {
    if (entry_of(message).idiag_inode != 0) found = entry_of(message).idiag_inode;
  });
  return found;
}

std::set<std::uint16_t> SocketTable::listening_ports() {
  std::set<std::uint16_t> found;
  const auto add = [&](const nlmsghdr& message) {
    const std::uint16_t port = ntohs(entry_of(message).id.idiag_sport);
    if (port != listener_port) found.insert(port);
  };
  const std::lock_guard lock(mutex_);
  for (const std::uint8_t family : {AF_INET, AF_INET6}) {
    const inet_diag_req_v2 query{
        .sdiag_family = family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = 1U << TCP_LISTEN};
    NetlinkRequest(SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, query).send(socket(), add);
  }
  return found;
}

}  // namespace devbox::netfw
