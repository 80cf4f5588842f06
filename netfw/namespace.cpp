#include "netfw/namespace.hpp"

#include <arpa/inet.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <nftables/libnftables.h>

#include "netfw/netlink.hpp"
#include "netfw/plan.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::netfw {
namespace {

constexpr std::uint32_t loopback_index = 1;

in_addr ipv4(const char* text) { return {::inet_addr(text)}; }

bool add_default_route(int socket, unsigned char family, unsigned char type) {
  constexpr std::uint32_t behind_pastas_route = 2000;
  return NetlinkRequest(RTM_NEWROUTE, NLM_F_CREATE,
                        rtmsg{.rtm_family = family,
                              .rtm_table = RT_TABLE_MAIN,
                              .rtm_protocol = RTPROT_STATIC,
                              .rtm_scope = RT_SCOPE_LINK,
                              .rtm_type = type})
      .with(RTA_OIF, loopback_index)
      .with(RTA_PRIORITY, behind_pastas_route)
      .send(socket);
}

sys::Descriptor bound(const SocketSource& inside, int type, std::uint16_t port) {
  sys::Descriptor socket = inside(AF_INET, type | SOCK_NONBLOCK, 0);
  const sockaddr_in address{AF_INET, htons(port), ipv4(listener_address)};
  sys::checked(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
               "cannot bind a socket in the sandbox's network");
  return socket;
}

}  // namespace

void configure_namespace() {
  const sys::Descriptor socket(sys::checked(
      ::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), "cannot open netlink"));
  const ifinfomsg up{.ifi_index = loopback_index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
  const ifaddrmsg address{.ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = loopback_index};
  if (!NetlinkRequest(RTM_NEWLINK, 0, up).send(socket.get()) ||
      !NetlinkRequest(RTM_NEWADDR, NLM_F_CREATE, address)
           .with(IFA_LOCAL, ipv4(own_address))
           .send(socket.get()) ||
      !add_default_route(socket.get(), AF_INET, RTN_UNICAST)) {
    sys::throw_errno("cannot configure the sandbox's network");
  }
  // IPv6 turns a unicast route to loopback into a reject route. Where IPv6 is off this fails, and
  // so does every IPv6 packet.
  add_default_route(socket.get(), AF_INET6, RTN_LOCAL);
}

void load_ruleset(const std::string& script) {
  // Never freed: closing its socket soon after a transaction waits out an RCU grace period.
  static nft_ctx* const context = ::nft_ctx_new(NFT_CTX_DEFAULT);
  if (context == nullptr) throw sys::Error("cannot start libnftables");
  ::nft_ctx_buffer_error(context);
  if (::nft_run_cmd_from_buffer(context, script.c_str()) == 0) return;
  // The first line is the error, the second the rule that caused it.
  const auto lines = sys::split(::nft_ctx_get_error_buffer(context), '\n');
  throw sys::Error("cannot load the firewall: " + std::string(lines[0]) +
                   (lines.size() > 1 ? " in: " + std::string(sys::trim(lines[1])) : ""));
}

sys::Descriptor open_proxy_listener(const SocketSource& inside) {
  sys::Descriptor socket = bound(inside, SOCK_STREAM, listener_port);
  sys::checked(::listen(socket.get(), SOMAXCONN), "cannot listen in the sandbox's network");
  return socket;
}

sys::Descriptor open_dns_socket(const SocketSource& inside) {
  return bound(inside, SOCK_DGRAM, stub_port);
}

}  // namespace devbox::netfw
