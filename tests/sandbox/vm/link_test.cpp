#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/socket.h>

#include <random>

#include "config/limits.hpp"
#include "sandbox/vm/link/streams.hpp"

namespace devbox::sandbox::vm {
namespace {

using sys::Descriptor;
using Direction = Streams::Direction;
constexpr std::size_t window = config::limits::vm_stream_bytes;

std::pair<Descriptor, Descriptor> sockets() {
  std::array<int, 2> ends{};
  REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) == 0);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

/// Both ends of a link in one thread.
struct Ends {
  explicit Ends(std::pair<Descriptor, Descriptor> wire = sockets())
      : guest_port(wire.second.get()),
        host(std::move(wire.first), config::limits::vm_message_bytes),
        guest(std::move(wire.second), SIZE_MAX) {}

  void turn(int rounds = 1) {
    for (; rounds > 0; --rounds) {
      Poller poller;
      host_streams.watch(poller);
      guest_streams.watch(poller);
      host.watch(poller);
      guest.watch(poller);
      poller.wait(0);
    }
  }

  /// The far ends of a new stream: the host's, and the guest's.
  std::pair<Descriptor, Descriptor> connect(StreamId id) {
    auto outside = sockets();
    auto inside = sockets();
    host_streams.add(id, std::move(outside.first), Direction::both);
    guest_streams.add(id, std::move(inside.first), Direction::both);
    return {std::move(outside.second), std::move(inside.second)};
  }

  int guest_port;
  Link host;
  Link guest;
  Streams host_streams{host};
  Streams guest_streams{guest};
};

void write_some(const Descriptor& to, std::string_view& rest) {
  const ssize_t count = ::send(to.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
  if (count > 0) rest.remove_prefix(static_cast<std::size_t>(count));
}

/// False at the end.
bool read_some(const Descriptor& from, std::string& into) {
  std::array<char, 30000> block{};
  const ssize_t count = ::read(from.get(), block.data(), block.size());
  if (count > 0) into.append(block.data(), static_cast<std::size_t>(count));
  return count != 0;
}

std::string noise(std::mt19937& random, std::size_t size) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

TEST_CASE("a stream arrives whole beside one that nobody reads, and closes one way at a time") {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const std::string sent = noise(random, 8 * window);
  Ends ends;
  const auto [outside, inside] = ends.connect(1);
  const auto stalled = ends.connect(3);
  std::string_view rest = sent;
  std::string_view stalled_rest = sent;
  std::string received;
  for (int round = 0; round < 10'000 && read_some(outside, received); ++round) {
    write_some(inside, rest);
    write_some(stalled.second, stalled_rest);
    if (rest.empty()) ::shutdown(inside.get(), SHUT_WR);
    ends.turn();
  }
  CHECK((received == sent));
  CHECK(!stalled_rest.empty());
  CHECK(ends.host_streams.is_backlogged(3));

  std::string reply;
  REQUIRE(sys::write_all(outside.get(), "bye"));
  ::shutdown(outside.get(), SHUT_WR);
  ends.turn(5);
  read_some(inside, reply);
  CHECK(reply == "bye");
  CHECK(ends.host_streams.all() == std::vector<StreamId>{3});
  CHECK(ends.guest_streams.all() == std::vector<StreamId>{3});
}

TEST_CASE("a guest that breaks a rule of the link ends it") {
  Ends ends;
  sys::Pipe output = sys::make_pipe();
  sys::Pipe input = sys::make_pipe();
  ends.host_streams.add(1, std::move(output.write), Direction::write);
  ends.host_streams.add(3, std::move(input.read), Direction::read);
  ends.guest.send(stream::Data{1, "fine"});
  ends.guest.send(stream::Data{99, "for a stream that is over"});
  ends.turn(3);

  SUBCASE("more than the host has room for") {
    for (int i = 0; i < 8; ++i) ends.guest.send(stream::Data{1, std::string(window / 2, 'x')});
  }
  SUBCASE("a message past the limit") {
    ends.guest.send(stream::Data{99, std::string(config::limits::vm_message_bytes, 'x')});
  }
  SUBCASE("bytes for the command's input") { ends.guest.send(stream::Data{3, "x"}); }
  SUBCASE("room for what was never sent") { ends.guest.send(stream::Taken{3, 1}); }
  SUBCASE("a message that only the host sends") { ends.guest.send(Connect{2, 80}); }
  CHECK_THROWS_AS(ends.turn(100), sys::ipc::Malformed);
}

TEST_CASE("noise on the link is refused") {
  std::mt19937 random(2);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int i = 0; i < 200; ++i) {
    Ends ends;
    sys::ipc::Encoder message;
    message.text(sys::ipc::name_of<stream::Data>());
    message.bytes += noise(random, 200 + random() % 50) + std::string(20'000, '\xff');
    const auto size = static_cast<std::uint32_t>(message.bytes.size());
    REQUIRE(sys::write_all(ends.guest_port,
                           std::string(reinterpret_cast<const char*>(&size), 4) + message.bytes));
    CHECK_THROWS_AS(ends.turn(3), sys::ipc::Malformed);
  }
}

TEST_CASE("what waits for a guest that does not listen is bounded") {
  Ends ends;
  const auto flood = [&] {
    for (int i = 0; i < 1000; ++i) ends.host.send(stream::Data{1, std::string(65536, 'x')});
  };
  CHECK_THROWS_AS(flood(), sys::Error);
}

}  // namespace
}  // namespace devbox::sandbox::vm
