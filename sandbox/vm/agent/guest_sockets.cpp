#include "sandbox/vm/agent/guest_sockets.hpp"

#include <fcntl.h>
#include <netinet/tcp.h>

#include "sys/text.hpp"

namespace devbox::sandbox::vm {
namespace {

struct Row {
  std::uint16_t port;
  std::uint32_t peer;  ///< The last 32 bits of the address, which are all of a mapped IPv4 one.
  std::uint16_t peer_port;
  bool listens;
  std::uint32_t inode;
};

/// proc_net(5): "0: 0100007F:1F90 00000000:0000 0A", five more columns, and the inode.
std::vector<Row> read_table(int processes, const std::string& protocol) {
  const std::string text = kernel_file(processes, "1/net/" + protocol) +
                           kernel_file(processes, "1/net/" + protocol + "6");
  const auto number = [](std::string_view digits, int base = 16) {
    return static_cast<std::uint32_t>(sys::parse_number(digits, base).value_or(0));
  };
  const auto port = [&](std::string_view end) {
    return static_cast<std::uint16_t>(number(end.substr(end.size() - 4)));
  };
  std::vector<Row> rows;
  for (const std::string_view line : sys::split(text, '\n')) {
    auto words = sys::split(line, ' ');
    std::erase(words, "");
    if (words.size() < 10 || !words[0].ends_with(':')) continue;
    rows.push_back({port(words[1]), number(words[2].substr(words[2].size() - 13, 8)),
                    port(words[2]), number(words[3]) == TCP_LISTEN, number(words[9], 10)});
  }
  return rows;
}

}  // namespace

std::optional<std::uint32_t> socket_inode(int processes, const GuestFlow& flow) {
  for (const Row& row : read_table(processes, flow.tcp ? "tcp" : "udp")) {
    const bool is_peer = row.peer_port == flow.destination_port &&
                         (flow.destination == 0 || row.peer == flow.destination);
    if (row.port == flow.source_port && row.inode != 0 && (is_peer || !flow.tcp)) return row.inode;
  }
  return std::nullopt;
}

std::vector<std::uint16_t> listening_ports(int processes) {
  std::vector<std::uint16_t> ports;
  for (const Row& row : read_table(processes, "tcp")) {
    if (row.listens) ports.push_back(row.port);
  }
  return ports;
}

std::string kernel_file(int directory, const std::string& name) {
  const sys::Descriptor file(::openat(directory, name.c_str(), O_RDONLY | O_CLOEXEC));
  return sys::read_all(file.get(), 16 << 20).value_or("");
}

}  // namespace devbox::sandbox::vm
