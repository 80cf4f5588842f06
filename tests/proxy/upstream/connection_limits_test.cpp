#include <doctest/doctest.h>
#include <sys/socket.h>

#include "config/limits.hpp"
#include "proxy/http2/stream.hpp"
#include "proxy/upstream/pool.hpp"
#include "sys/file.hpp"

using namespace devbox;
using namespace devbox::proxy;
using namespace std::literals;

namespace {

/// A stream, and its peer's socket.
struct Wire {
  explicit Wire(Wakeup& wakeup) {
    std::array<int, 2> ends{};
    REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
    stream = std::make_unique<Stream>(Socket(sys::Descriptor(ends[0]), wakeup));
    peer.reset(ends[1]);
  }

  /// Adds what has arrived to `heard`. False once the stream is closed.
  bool listen() {
    std::array<char, 4096> block{};
    ssize_t count = 0;
    while ((count = ::recv(peer.get(), block.data(), block.size(), 0)) > 0) {
      heard.append(block.data(), static_cast<std::size_t>(count));
    }
    return count < 0;
  }

  std::unique_ptr<Stream> stream;
  sys::Descriptor peer;
  std::string heard;
};

void run(Loop& loop, Task<> task) {
  loop.spawn([](Loop& running, Task<> awaited) -> Task<> {
    co_await std::move(awaited);
    running.stop();
  }(loop, std::move(task)));
  loop.run();
}

/// Gives `pool` each wire's connection, after one exchange on it.
Task<> use_once(std::vector<Wire>& wires, const Destination& origin, Pool& pool, Wakeup& wakeup) {
  for (Wire& wire : wires) {
    auto connection = std::make_unique<http1::Upstream>(std::move(wire.stream));
    Head request{.method = "GET", .target = "/", .authority = "a.test"};
    connection->send({.kind = Part::head, .message = &request});
    connection->send({.kind = Part::end});
    connection->flush();
    CHECK(sys::write_all(wire.peer.get(), "HTTP/1.1 204 No Content\r\n\r\n"));
    for (Part part; part.kind != Part::end && part.kind != Part::failed;) {
      part = connection->receive();
      if (part.kind == Part::blocked) co_await wakeup.until(never);
    }
    UpstreamConnection upstream{std::move(connection)};
    pool.put(origin, std::move(upstream));
  }
}

std::string frame(char type, char flags, std::size_t stream, std::string_view payload) {
  return std::string{0,
                     0,
                     static_cast<char>(payload.size()),
                     type,
                     flags,
                     0,
                     0,
                     static_cast<char>(stream >> 8),
                     static_cast<char>(stream)}
      .append(payload);
}

}  // namespace

TEST_CASE("one idle origin connection past the limit closes the oldest") {
  Loop loop;
  Wakeup wakeup(loop);
  Pool pool(loop, config::limits::idle_origin_connections);
  std::vector<Wire> wires;
  while (wires.size() <= config::limits::idle_origin_connections) wires.emplace_back(wakeup);
  const Destination origin{config::Protocol::http, *config::Host::parse("a.test"), 80};
  run(loop, use_once(wires, origin, pool, wakeup));

  CHECK_FALSE(wires.front().listen());
  std::size_t reused = 0;
  while (pool.take(origin, false, true, wakeup)) ++reused;
  CHECK(reused == config::limits::idle_origin_connections);
}

TEST_CASE("one HTTP/2 stream past the limit is refused, and may be sent again") {
  constexpr std::size_t limit = config::limits::streams_per_connection;
  constexpr char headers = 1;
  constexpr char reset = 3;
  constexpr char settings = 4;
  constexpr char whole = 5;
  // GET https://a/, from HPACK's static table.
  constexpr std::string_view request = "\x82\x87\x84\x01\x01\x61";
  std::string sent = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(settings, 0, 0, "");
  for (std::size_t count = 0; count <= limit; ++count) {
    sent += frame(headers, whole, 2 * count + 1, request);
  }
  Loop loop;
  Wakeup wakeup(loop);
  Wire wire(wakeup);
  REQUIRE(sys::write_all(wire.peer.get(), sent));
  ::shutdown(wire.peer.get(), SHUT_WR);

  std::vector<std::unique_ptr<http2::Http2Stream>> served;
  const auto session = std::make_shared<http2::Session>(
      std::move(wire.stream), loop, [&](auto stream) { served.push_back(std::move(stream)); });
  run(loop, session->run());

  CHECK(served.size() == limit);
  wire.listen();
  const std::string refusal = frame(reset, 0, 2 * limit + 1, "\0\0\0\x07"sv);
  CHECK(wire.heard.find(refusal) != std::string::npos);
}
