#include "proxy/http_server.hpp"

#include "config/limits.hpp"
#include "proxy/forward/exchange.hpp"
#include "proxy/http2/stream.hpp"

namespace devbox::proxy {
namespace {

namespace limits = config::limits;

constexpr std::chrono::seconds wait_for_small_body{5};

/// Closing with input unread would reset the connection, and the client might lose the reply
/// (RFC 9112, 9.6). So what it still sends is read and dropped.
Task<> close_gently(Stream& stream, bool more_may_come, Wakeup& wakeup) {
  stream.finish();
  const Idle idle(wakeup);
  const Deadline deadline = after(limits::head_time);
  for (bool in_time = true; in_time;) {
    const Io output = stream.flush();
    stream.consume(stream.input().size());
    const Io input = more_may_come ? stream.fill() : Io::closed;
    if (output != Io::blocked && input != Io::ok && input != Io::blocked) co_return;
    if (input == Io::ok) wakeup.notify();
    in_time = co_await wakeup.until(deadline);
  }
}

Task<> serve_stream(std::shared_ptr<Client> client, std::unique_ptr<http2::Http2Stream> arrived) {
  Wakeup wakeup(client->services.loop);
  const std::unique_ptr<http2::Http2Stream> stream = std::move(arrived);
  stream->attach(wakeup);
  const Part first = stream->receive();
  const bool small = first.kind == Part::head &&
                     first.message->length.value_or(UINT64_MAX) <= http2::Window::first;
  co_await exchange(*client, *stream, first, wakeup);
  if (!small || !stream->is_half_closed()) co_return;
  // curl 7 drops a whole reply if a reset follows it, so a body that fits the window may still
  // come.
  const Deadline deadline = after(wait_for_small_body);
  for (bool in_time = true; in_time && stream->is_half_closed();)
    in_time = co_await wakeup.until(deadline);
}

}  // namespace

Task<std::optional<Connect>> serve_http1(Client& client, std::unique_ptr<Stream> stream,
                                         Wakeup& wakeup) {
  static const Failure late{408, "head_timeout", "the request's head did not arrive in time"};
  http1::Downstream connection(std::move(stream));
  do {
    connection.next_exchange();
    Deadline deadline = after(limits::silence_time);
    Part first = connection.receive();
    for (const Idle idle(wakeup); first.kind == Part::blocked;) {
      if (connection.started()) deadline = std::min(deadline, after(limits::head_time));
      const bool in_time = co_await wakeup.until(deadline);
      if (!in_time && !connection.started()) co_return std::nullopt;
      first = in_time ? connection.receive() : Part{.kind = Part::failed, .failure = &late};
    }
    if (first.kind == Part::failed && first.failure->status == 0) co_return std::nullopt;

    std::optional<Destination> target = co_await exchange(client, connection, first, wakeup);
    if (target) {
      // Even for a denied host: clients retry a refused CONNECT in silence, but show a 403 that
      // comes inside TLS.
      connection.stream().write("HTTP/1.1 200 Connection established\r\n\r\n");
      connection.flush();
      co_return Connect{std::move(*target), connection.release()};
    }
    // Not every exchange waits for something, and a client may send requests ahead.
    if (!connection.stream().input().empty() || connection.stream().may_have_input()) {
      wakeup.notify();
      co_await wakeup.until(never);
    }
  } while (connection.reusable());

  if (connection.sent_whole_message()) {
    co_await close_gently(connection.stream(), !connection.drained(), wakeup);
  }
  co_return std::nullopt;
}

Task<> serve_http2(const Client& client, std::unique_ptr<Stream> stream) {
  Loop& loop = client.services.loop;
  // An exchange can outlive its connection by a moment.
  const auto shared = std::make_shared<Client>(client);
  shared->http2 = true;
  const auto session = std::make_shared<http2::Session>(
      std::move(stream), loop, [&loop, shared](std::unique_ptr<http2::Http2Stream> arrived) {
        loop.spawn(serve_stream(shared, std::move(arrived)));
      });
  co_await session->run();
}

}  // namespace devbox::proxy
