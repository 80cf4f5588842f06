#include "netfw/conntrack.hpp"

#include <arpa/inet.h>
// The kernel's headers defer to the C library's only if those come first.
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>

#include <cstring>

#include "netfw/netlink.hpp"
#include "netfw/plan.hpp"

namespace devbox::netfw {
namespace {

/// The attribute of this type among those in `size` bytes at `first`, or null.
const nlattr* find(const void* first, std::size_t size, std::uint16_t type) {
  const char* end = static_cast<const char*>(first) + size;
  for (const auto* at = static_cast<const nlattr*>(first);
       ::mnl_attr_ok(at, static_cast<int>(end - reinterpret_cast<const char*>(at)));
       at = ::mnl_attr_next(at)) {
    if (::mnl_attr_get_type(at) == type) return at;
  }
  return nullptr;
}

const nlattr* find(const nlattr* nest, std::uint16_t type) {
  if (nest == nullptr) return nullptr;
  return find(::mnl_attr_get_payload(nest), ::mnl_attr_get_payload_len(nest), type);
}

}  // namespace

std::optional<std::uint16_t> original_source_port(int socket, const Flow& flow) {
  in_addr client{};
  std::memcpy(&client, flow.source.bytes().data(), sizeof client);
  NetlinkRequest request(NFNL_SUBSYS_CTNETLINK << 8 | IPCTNL_MSG_CT_GET, 0,
                         nfgenmsg{AF_INET, NFNETLINK_V0});
  request.nest(CTA_TUPLE_REPLY, [&] {
    request.nest(CTA_TUPLE_IP, [&] {
      request.with(CTA_IP_V4_SRC, ::inet_addr(listener_address)).with(CTA_IP_V4_DST, client);
    });
    request.nest(CTA_TUPLE_PROTO, [&] {
      request.with(CTA_PROTO_NUM, std::uint8_t{IPPROTO_TCP})
          .with(CTA_PROTO_SRC_PORT, htons(listener_port))
          .with(CTA_PROTO_DST_PORT, htons(flow.source_port));
    });
  });
  std::optional<std::uint16_t> found;
  request.send(socket, [&](const nlmsghdr& message) {
    const nlattr* tuple =
        find(::mnl_nlmsg_get_payload_offset(&message, sizeof(nfgenmsg)),
             ::mnl_nlmsg_get_payload_len(&message) - sizeof(nfgenmsg), CTA_TUPLE_ORIG);
    if (const nlattr* port = find(find(tuple, CTA_TUPLE_PROTO), CTA_PROTO_SRC_PORT)) {
      found = ntohs(::mnl_attr_get_u16(port));
    }
  });
  return found;
}

}  // namespace devbox::netfw
