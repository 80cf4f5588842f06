#include "netfw/packet_log.hpp"

#include <netinet/in.h>
// The kernel's headers defer to the C library's only if those come first.
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>

#include <utility>

#include "netfw/netlink.hpp"
#include "netfw/plan.hpp"
#include "netfw/sockets.hpp"
#include "sys/error.hpp"

namespace devbox::netfw {
namespace {

sys::Descriptor subscribe(const SocketSource& inside) {
  constexpr std::uint32_t header_bytes = 128;
  sys::Descriptor socket = inside(AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER);
  const int room = 1 << 20;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVBUF, &room, sizeof room);
  if (!NetlinkRequest(NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG, 0,
                      nfgenmsg{AF_UNSPEC, NFNETLINK_V0, htons(log_group)})
           .with(NFULA_CFG_CMD, nfulnl_msg_config_cmd{NFULNL_CFG_CMD_BIND})
           .with(NFULA_CFG_MODE, nfulnl_msg_config_mode{htonl(header_bytes), NFULNL_COPY_PACKET})
           .with(NFULA_CFG_QTHRESH, htonl(1))
           .send(socket.get())) {
    sys::throw_errno("cannot read the firewall's log", "load the kernel module nfnetlink_log");
  }
  return socket;
}

struct Entry {
  std::string_view prefix;
  std::optional<Packet> packet;
};

int read_attribute(const nlattr* attribute, void* data) {
  Entry& entry = *static_cast<Entry*>(data);
  if (::mnl_attr_get_type(attribute) == NFULA_PREFIX) entry.prefix = ::mnl_attr_get_str(attribute);
  if (::mnl_attr_get_type(attribute) == NFULA_PAYLOAD) {
    entry.packet = Packet::parse({static_cast<std::uint8_t*>(::mnl_attr_get_payload(attribute)),
                                  ::mnl_attr_get_payload_len(attribute)});
  }
  return MNL_CB_OK;
}

constexpr std::chrono::milliseconds count_interval{500};

/// Finds the packets of a counter, which stand inside the object's data.
int read_counter(const nlattr* attribute, void* packets) {
  if (::mnl_attr_get_type(attribute) != NFTA_OBJ_DATA) return MNL_CB_OK;
  const auto read_packets = [](const nlattr* inner, void* target) {
    if (::mnl_attr_get_type(inner) == NFTA_COUNTER_PACKETS) {
      *static_cast<std::uint64_t*>(target) = be64toh(::mnl_attr_get_u64(inner));
    }
    return MNL_CB_OK;
  };
  return ::mnl_attr_parse_nested(attribute, read_packets, packets);
}

/// Reads one of the ruleset's counters and sets it to zero.
std::uint64_t take_count(int socket, bool tcp) {
  std::uint64_t packets = 0;
  NetlinkRequest(NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_GETOBJ_RESET, 0,
                 nfgenmsg{NFPROTO_INET, NFNETLINK_V0, 0})
      .with(NFTA_OBJ_TABLE, "devbox")
      .with(NFTA_OBJ_NAME, tcp ? "unlogged_tcp" : "unlogged_udp")
      .with(NFTA_OBJ_TYPE, htonl(NFT_OBJECT_COUNTER))
      .send(socket, [&](const nlmsghdr& message) {
        ::mnl_attr_parse(&message, sizeof(nfgenmsg), read_counter, &packets);
      });
  return packets;
}

}  // namespace

PacketLog::PacketLog(sys::EventLoop& loop, SocketSource inside, Report report,
                     ReportCount report_count, ReportClosed report_closed)
    : loop_(loop),
      inside_(std::move(inside)),
      report_(std::move(report)),
      report_count_(std::move(report_count)),
      report_closed_(std::move(report_closed)),
      socket_(subscribe(inside_)),
      watch_(loop, socket_.get()) {
  await();
}

void PacketLog::await() {
  watch_.on_readable([this] {
    try {
      receive_netlink(socket_.get(), [this](const nlmsghdr& message) { handle(message); });
    } catch (const sys::Error&) {  // NOLINT(bugprone-empty-catch)
      // No socket was to be had. A held SYN is sent again, and gets another try.
    }
    await();
  });
}

void PacketLog::flush_counts() {
  loop_.call([this] { report_counts(); });
}

void PacketLog::report_counts() {
  is_timed_ = false;
  for (const bool tcp : {true, false}) {
    const std::uint64_t count = counters_ ? take_count(counters_.get(), tcp) : 0;
    if (count > 0) report_count_(tcp, count);
  }
}

void PacketLog::handle(const nlmsghdr& message) {
  Entry entry;
  ::mnl_attr_parse(&message, sizeof(nfgenmsg), read_attribute, &entry);
  if (!entry.packet) return;
  if (entry.prefix == logged_closed) return report_closed_(entry.packet->flow.source_port);
  report_(entry.packet->flow, entry.prefix == logged_passed);
  if (entry.prefix == logged_held) reset(*entry.packet);
  // While packets are counted, some are reported too.
  if (!counters_) counters_ = inside_(AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER);
  if (std::exchange(is_timed_, true)) return;
  timer_.at(sys::EventLoop::Clock::now() + count_interval, [this] { report_counts(); });
}

void PacketLog::reset(const Packet& syn) {
  const SocketAddress sender(syn.flow.source, 0);
  sys::Descriptor& raw = syn.flow.source.is_v4() ? raw_v4_ : raw_v6_;
  if (!raw) raw = inside_(sender.family(), SOCK_RAW | SOCK_NONBLOCK, IPPROTO_RAW);
  const auto packet = reset_for(syn);
  ::sendto(raw.get(), packet.data(), packet.size(), 0, sender.get(), sender.size());
}

}  // namespace devbox::netfw
