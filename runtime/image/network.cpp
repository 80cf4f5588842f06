#include "runtime/image/network.hpp"

#include <fmt/core.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "netfw/sockets.hpp"
#include "runtime/image/gateway.hpp"
#include "sys/forked_child.hpp"
#include "sys/ipc/channel.hpp"
#include "sys/kernel_setting.hpp"
#include "sys/say.hpp"
#include "sys/text.hpp"

namespace devbox::runtime::image {
namespace {

using config::Address;
using config::SocketAddress;
using sys::Descriptor;

struct Listeners {
  std::vector<Gateway::Listener> all;
};

/// The ports of the host's loopback that the user has named. skopeo asks no proxy for those.
std::vector<SocketAddress> opened_ports(const config::NetworkSettings& network,
                                        const config::Authority& registry) {
  std::vector<SocketAddress> ports;
  std::vector<std::uint16_t> numbers = network.host_ports;
  const auto& address = registry.host.address();
  const bool is_loopback = address && config::special_kind(*address) == "loopback";
  for (const std::uint16_t usual : {443, 80}) {
    if (is_loopback) ports.emplace_back(*address, registry.port.value_or(usual));
    if (registry.host.text() == "localhost") numbers.push_back(registry.port.value_or(usual));
  }
  for (const std::uint16_t number : numbers)
    ports.emplace_back(*Address::parse("127.0.0.1"), number);
  return ports;
}

/// The user keeps their ids, by which skopeo finds their logins.
void enter_namespaces(uid_t user, gid_t group) {
  // Otherwise the maps in /proc are root's.
  ::prctl(PR_SET_DUMPABLE, 1);
  sys::set_kernel_setting("/proc/self/setgroups", "deny");
  sys::set_kernel_setting("/proc/self/uid_map", fmt::format("{0} {0} 1", user));
  sys::set_kernel_setting("/proc/self/gid_map", fmt::format("{0} {0} 1", group));
  ::prctl(PR_SET_DUMPABLE, 0);
  const Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq loopback{{"lo"}, {.ifru_flags = IFF_UP}};
  sys::checked(::ioctl(socket.get(), SIOCSIFFLAGS, &loopback), "cannot set up skopeo's network");
}

/// Returns the port of the proxy.
std::uint16_t listen(const std::vector<SocketAddress>& ports, sys::ipc::Channel channel) {
  const netfw::SocketSource here = [](int domain, int type, int protocol) {
    return Descriptor(::socket(domain, type | SOCK_CLOEXEC, protocol));
  };
  Listeners listeners;
  for (const SocketAddress& port : ports) {
    // One that is named twice is taken by then.
    if (Descriptor socket = netfw::listen_at(here, port))
      listeners.all.push_back({std::move(socket), true});
  }
  Descriptor proxy = netfw::listen_at(here, {*Address::parse("127.0.0.1"), 0});
  if (!proxy) sys::throw_errno("cannot listen for skopeo");
  const std::uint16_t port = SocketAddress::of(proxy.get(), ::getsockname).port();
  listeners.all.push_back({std::move(proxy), false});
  channel.send(listeners);
  return port;
}

}  // namespace

void run_behind_gateway(const config::NetworkSettings& network, const std::string& reference,
                        const sandbox::image::Fetch& fetch) {
  const auto registry = config::Authority::parse(reference.substr(0, reference.find('/')));
  if (!registry) throw sys::Error("its registry is no valid host", "check the name");
  const Descriptor refusals = sys::memory_file({});
  const Gateway gateway(network, *registry, refusals.get());
  auto ends = sys::make_socket_pair();
  const sys::ForkedChild server(
      {"devbox-gateway", "the gateway for skopeo", {ends.first.get(), refusals.get()}}, [&] {
        sys::ipc::Channel channel(std::move(ends.first), sys::ipc::unlimited);
        if (auto message = channel.receive()) gateway.serve(message->open<Listeners>().all);
      });
  ends.first.reset();

  const auto first_refusal = [&] {
    ::lseek(refusals.get(), 0, SEEK_SET);
    const std::string lines = sys::read_all(refusals.get(), 1 << 20).value_or("");
    const std::string line = lines.substr(0, lines.find('\n'));
    const std::size_t tab = line.find('\t');
    return std::pair(line.substr(0, tab), line.substr(tab + 1));
  };
  const sys::ForkOptions options{
      "devbox-fetch", "the fetch of the image", {ends.second.get()}, CLONE_NEWUSER | CLONE_NEWNET};
  try {
    sys::ForkedChild(options, [&, user = ::geteuid(), group = ::getegid()] {
      enter_namespaces(user, group);
      fetch(
          listen(opened_ports(network, *registry), {std::move(ends.second), sys::ipc::unlimited}));
    }).join();
  } catch (const sys::Error& error) {
    if (const auto [place, remedy] = first_refusal(); !place.empty())
      throw sys::Error(fmt::format("its fetch leads to {}: {}", place, error.what()), remedy);
    if (std::string_view(error.what()).find("connection refused") == std::string_view::npos) throw;
    throw sys::Error(error.what(),
                     "if that port of this machine is meant, open it with --host-port");
  }
  // skopeo passes over a mirror that it cannot reach.
  if (const auto [place, remedy] = first_refusal(); !place.empty())
    sys::say(fmt::format("the image was fetched without {}; {}", place, remedy));
}

}  // namespace devbox::runtime::image
