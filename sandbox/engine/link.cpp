// podman would send all containers' traffic through one pasta, and the log could not tell them
// apart. So each gets its own, on a device without an address, and two routes that beat the
// default one. Its address, its bridges and its name server stay as podman made them.

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <net/if.h>
#include <net/route.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <bit>
#include <csignal>

#include "config/policy/capture.hpp"
#include "netfw/sockets.hpp"
#include "sandbox/containers/network.hpp"
#include "sandbox/containers/paths.hpp"
#include "sandbox/engine/roles.hpp"
#include "sys/error.hpp"
#include "sys/forked_child.hpp"
#include "sys/message.hpp"

namespace devbox::sandbox::engine {
namespace {

constexpr const char* device = "devbox0";

/// This process could never come back from that namespace.
sys::Descriptor socket_in(const std::string& path) {
  const auto ends = sys::make_socket_pair();
  sys::ForkedChild({"devbox-link", "the link of a container", {ends.second.get()}}, [&] {
    sys::checked(::setns(::open(path.c_str(), O_RDONLY), CLONE_NEWNET), "cannot enter " + path);
    if (!sys::send_message(ends.second.get(), "+", std::array{::socket(AF_INET, SOCK_DGRAM, 0)}))
      sys::throw_errno("cannot open a socket in a container");
  }).join();
  char byte = 0;
  int socket = -1;
  sys::receive_message(ends.first.get(), {&byte, 1}, {&socket, 1});
  return sys::Descriptor(socket);
}

sockaddr address_of(const char* text) {
  return std::bit_cast<sockaddr>(sockaddr_in{AF_INET, 0, {::inet_addr(text)}});
}

}  // namespace

void link_container(const std::string& path, const std::string& name) {
  const sys::Descriptor socket = socket_in(path);
  ifreq request{};
  std::string_view(device).copy(request.ifr_name, IFNAMSIZ - 1);
  // It has a link from before its restart, or shares another's. Or its networks are internal.
  const sockaddr outside = address_of(std::string(config::capture::gateway).c_str());
  if (::ioctl(socket.get(), SIOCGIFFLAGS, &request) == 0 ||
      ::connect(socket.get(), &outside, sizeof outside) != 0) {
    return;
  }

  sys::Spawn pasta{sys::Path(containers::programs_directory) / "pasta",
                   {"pasta", "--quiet", "--netns", path, "--pid",
                    fmt::format("{}/{}", containers::links_directory, name)}};
  std::ranges::copy(containers::pasta_options(device), std::back_inserter(pasta.arguments));
  // conmon ignores this signal, and then old versions of pasta refuse to start.
  std::ignore = std::signal(SIGPIPE, SIG_DFL);
  const sys::Captured result = sys::capture(pasta, std::chrono::seconds(30), 1 << 16);
  if (result.status != 0) throw sys::Error("pasta failed: " + result.errors);

  request.ifr_mtu = 65520;
  ::ioctl(socket.get(), SIOCSIFMTU, &request);
  // pasta takes every frame, so nobody has to be asked for an address.
  request.ifr_flags = IFF_UP | IFF_NOARP;
  sys::checked(::ioctl(socket.get(), SIOCSIFFLAGS, &request), "cannot link a container");
  for (const char* half : {"0.0.0.0", "128.0.0.0"}) {
    rtentry route{.rt_dst = address_of(half),
                  .rt_genmask = address_of("128.0.0.0"),
                  .rt_flags = RTF_UP,
                  .rt_dev = request.ifr_name};
    sys::checked(::ioctl(socket.get(), SIOCADDRT, &route), "cannot route a container");
  }
}

}  // namespace devbox::sandbox::engine
