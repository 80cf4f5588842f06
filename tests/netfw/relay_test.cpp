#include "netfw/relay.hpp"

#include <doctest/doctest.h>
#include <poll.h>
#include <sys/resource.h>

#include "config/limits.hpp"
#include "netfw/sockets.hpp"
#include "sys/error.hpp"

using namespace devbox;
using namespace devbox::netfw;

namespace {

sys::Descriptor open_socket(int domain, int type, int protocol) {
  return sys::Descriptor(sys::checked(::socket(domain, type, protocol), "cannot open a socket"));
}

sys::Descriptor connect_to(const SocketAddress& address) {
  sys::Descriptor socket = open_socket(AF_INET, SOCK_STREAM, 0);
  sys::checked(::connect(socket.get(), address.get(), address.size()), "cannot connect");
  return socket;
}

void run_until(sys::EventLoop& loop, const std::function<bool()>& done) {
  while (!done()) loop.step(sys::EventLoop::Clock::now() + std::chrono::milliseconds(100));
}

}  // namespace

TEST_CASE("a connection past the limit is refused, until another has ended") {
  constexpr std::size_t limit = config::limits::forwarded_connections;
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  REQUIRE(::setrlimit(RLIMIT_NOFILE, &files) == 0);
  REQUIRE(files.rlim_cur > 2 * limit + 64);

  const config::Address loopback = *config::Address::parse("127.0.0.1");
  const sys::Descriptor server = listen_at(open_socket, {loopback, 0});
  sys::Descriptor listener = listen_at(open_socket, {loopback, 0});
  const SocketAddress address = SocketAddress::of(listener.get(), ::getsockname);
  std::size_t admitted = 0;
  std::size_t closed = 0;
  const auto admit = [&](const Flow&) -> Relay::Meter {
    ++admitted;
    return [&](std::uint64_t, std::uint64_t, bool over) { closed += over ? 1 : 0; };
  };
  sys::EventLoop loop;
  Relay relay(loop);
  relay.add(
      std::move(listener),
      {open_socket, {loopback}, SocketAddress::of(server.get(), ::getsockname).port(), admit});

  // A connection whose client has left lasts as long as its server stays silent.
  for (std::size_t count = 1; count <= limit; ++count) {
    connect_to(address);
    run_until(loop, [&] { return admitted == count; });
  }
  const sys::Descriptor refused = connect_to(address);
  pollfd answer{refused.get(), POLLIN};
  run_until(loop, [&] { return ::poll(&answer, 1, 0) == 1 || admitted > limit; });
  CHECK(admitted == limit);
  CHECK(closed == 0);

  REQUIRE(sys::Descriptor(::accept(server.get(), nullptr, nullptr)));
  run_until(loop, [&] { return closed == 1; });
  const sys::Descriptor next = connect_to(address);
  answer.fd = next.get();
  run_until(loop, [&] { return ::poll(&answer, 1, 0) == 1 || admitted > limit; });
  CHECK(admitted == limit + 1);
}
