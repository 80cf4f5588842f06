#include "netfw/namespace.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <nftables/libnftables.h>
#include <sys/ioctl.h>

#include "netfw/guest.hpp"
#include "netfw/netlink.hpp"
#include "netfw/plan.hpp"
#include "netfw/sockets.hpp"
#include "sys/error.hpp"
#include "sys/kernel_setting.hpp"
#include "sys/library.hpp"
#include "sys/text.hpp"

namespace devbox::netfw {
namespace {

constexpr std::uint32_t loopback_index = 1;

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

SocketAddress listener_at(std::uint16_t port) {
  return {*config::Address::parse(listener_address), port};
}

ifreq request_for(std::string_view device) {
  ifreq request{};
  device.copy(request.ifr_name, IFNAMSIZ - 1);
  return request;
}

/// Empty, with errno set, on failure.
sys::Descriptor make_lasting_tap(std::string_view name) {
  sys::Descriptor tun(::open("/dev/net/tun", O_RDWR | O_CLOEXEC));
  ifreq device = request_for(name);
  device.ifr_flags = IFF_TAP | IFF_NO_PI;
  if (tun &&
      (::ioctl(tun.get(), TUNSETIFF, &device) != 0 || ::ioctl(tun.get(), TUNSETPERSIST, 1) != 0)) {
    tun.reset();
  }
  return tun;
}

}  // namespace

void configure_namespace() {
  const sys::Descriptor socket(sys::checked(
      ::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), "cannot open netlink"));
  const ifinfomsg up{.ifi_index = loopback_index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
  const ifaddrmsg address{.ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = loopback_index};
  if (!NetlinkRequest(RTM_NEWLINK, 0, up).send(socket.get()) ||
      !NetlinkRequest(RTM_NEWADDR, NLM_F_CREATE, address)
           .with(IFA_LOCAL, ::inet_addr(own_address))
           .send(socket.get()) ||
      !add_default_route(socket.get(), AF_INET, RTN_UNICAST)) {
    sys::throw_errno("cannot configure the sandbox's network");
  }
  // IPv6 turns a unicast route to loopback into a reject route. Where IPv6 is off this fails, and
  // so does every IPv6 packet.
  add_default_route(socket.get(), AF_INET6, RTN_LOCAL);
  // All TCP here stays on loopback, where the pacing of a host's BBR only costs timers.
  sys::try_kernel_setting("/proc/sys/net/ipv4/tcp_congestion_control", "reno");
}

bool make_pasta_device() {
  // Checked for duplicates, its link-local address would appear a second or two into the run.
  // Chromium takes that for a change of network, and fails the requests that are under way.
  sys::try_kernel_setting("/proc/sys/net/ipv6/conf/default/accept_dad", "0");
  return static_cast<bool>(make_lasting_tap(pasta_device));
}

sys::Descriptor open_guest_device() {
  sys::Descriptor tap = make_lasting_tap(guest::device);
  if (!tap) sys::throw_errno("cannot use /dev/net/tun");
  const sys::Path name = guest::device;
  sys::try_kernel_setting("/proc/sys/net/ipv6/conf" / name / "accept_ra", "0");
  // The ruleset redirects the guest to the listener on loopback, and forwards declared UDP.
  sys::set_kernel_setting("/proc/sys/net/ipv4/conf" / name / "route_localnet", "1");
  sys::set_kernel_setting("/proc/sys/net/ipv4/ip_forward", "1");
  const sys::Descriptor socket(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  const unsigned index = ::if_nametoindex(guest::device);
  const ifinfomsg up{
      .ifi_index = static_cast<int>(index), .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
  const ifaddrmsg address{.ifa_family = AF_INET, .ifa_prefixlen = 24, .ifa_index = index};
  if (!NetlinkRequest(RTM_NEWLINK, 0, up).with(IFLA_MTU, guest::frame_bytes).send(socket.get()) ||
      !NetlinkRequest(RTM_NEWADDR, NLM_F_CREATE, address)
           .with(IFA_LOCAL, ::inet_addr(guest::router))
           .send(socket.get())) {
    sys::throw_errno("cannot configure the VM's network");
  }
  // Where IPv6 is off this fails, and the guest finds no router.
  in6_addr router{};
  ::inet_pton(AF_INET6, guest::router_v6, &router);
  NetlinkRequest(RTM_NEWADDR, NLM_F_CREATE,
                 ifaddrmsg{AF_INET6, guest::prefix_bits_v6, IFA_F_NODAD, 0, index})
      .with(IFA_LOCAL, router)
      .send(socket.get());
  return tap;
}

bool is_pasta_device_up() {
  const sys::Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq device = request_for(pasta_device);
  return ::ioctl(socket.get(), SIOCGIFFLAGS, &device) == 0 && (device.ifr_flags & IFF_UP) != 0;
}

void load_ruleset(const std::string& script) {
  // Loaded here, its five libraries cost no other command anything, and a launch no waiting.
  static const sys::Library library("libnftables.so.1", "nftables");
  DEVBOX_FUNCTION(library, nft_ctx_new);
  DEVBOX_FUNCTION(library, nft_ctx_buffer_error);
  DEVBOX_FUNCTION(library, nft_ctx_get_error_buffer);
  DEVBOX_FUNCTION(library, nft_run_cmd_from_buffer);
  // libnftables ends the process if it cannot open this kind of socket. Neither socket is ever
  // closed: doing so soon after a transaction waits out an RCU grace period.
  static const sys::Descriptor probe(
      sys::checked(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER),
                   "cannot reach the kernel's firewall"));
  static nft_ctx* const context = nft_ctx_new(NFT_CTX_DEFAULT);
  if (context == nullptr) throw sys::Error("cannot start libnftables");
  nft_ctx_buffer_error(context);
  if (nft_run_cmd_from_buffer(context, script.c_str()) == 0) return;
  // The first line is the error, the second the rule that caused it.
  const auto lines = sys::split(nft_ctx_get_error_buffer(context), '\n');
  throw sys::Error("cannot load the firewall: " + std::string(lines[0]) +
                   (lines.size() > 1 ? " in: " + std::string(sys::trim(lines[1])) : ""));
}

sys::Descriptor open_proxy_listener(const SocketSource& inside) {
  sys::Descriptor socket = listen_at(inside, listener_at(listener_port));
  if (!socket) sys::throw_errno("cannot listen in the sandbox's network");
  return socket;
}

sys::Descriptor open_dns_socket(const SocketSource& inside) {
  sys::Descriptor socket = inside(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
  const SocketAddress address = listener_at(stub_port);
  sys::checked(::bind(socket.get(), address.get(), address.size()), "cannot open the DNS stub");
  return socket;
}

}  // namespace devbox::netfw
