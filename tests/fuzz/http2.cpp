// What a client and an origin send after their prefaces, in steps of a byte of flags, a byte of
// length and that many bytes. The flags' lowest bit picks the origin, and the next has the sender
// hang up. Requests are relayed to the origin, and replies back, as the proxy does. Every message
// comes in order, at its declared length and with nothing that could end a line in HTTP/1.1.
#include <sys/socket.h>

#include "proxy/http/relay.hpp"
#include "proxy/http2/stream.hpp"
#include "tests/fuzz/target.hpp"

namespace devbox::fuzz {
namespace {

using namespace proxy;
using namespace std::literals;
using http2::Http2Stream;
using http2::Session;

void check_text(std::string_view text, std::string_view forbidden = "\r\n\0"sv) {
  require(text.find_first_of(forbidden) == std::string_view::npos);
}

void check_fields(const Fields& fields) {
  for (const Field field : fields) {
    require(!field.name.empty() && (field.name == "te" || !is_connection_field(field.name)));
    check_text(field.name, "\r\n\0 :"sv);
    check_text(field.value);
  }
}

class Checked final : public HttpStream {
 public:
  Checked(std::unique_ptr<Http2Stream> stream, Wakeup& wakeup) : stream_(std::move(stream)) {
    stream_->attach(wakeup);
  }

  Part receive() override {
    const Part part = stream_->receive();
    if (part.kind == Part::blocked || part.kind == Part::failed) return part;
    require(!ended_ && (head_ == nullptr) == (part.kind == Part::head));
    if (part.kind == Part::head) {
      check_text(part.message->method + part.message->target, "\r\n\0 "sv);
      check_text(part.message->authority.value_or(""));
      check_fields(part.message->fields);
      if (!part.message->is_interim()) head_ = part.message;
      return part;
    }
    ended_ = part.kind == Part::end;
    size_ += part.bytes.size();
    require(ended_ || (head_->has_body && !part.bytes.empty()));
    if (part.trailers != nullptr) check_fields(*part.trailers);
    if (head_->has_body && head_->length) {
      require(ended_ ? size_ == *head_->length : size_ <= *head_->length);
    }
    return part;
  }
  void send(const Part& part) override { stream_->send(part); }
  Io flush() override { return stream_->flush(); }

 private:
  std::unique_ptr<Http2Stream> stream_;
  const Head* head_ = nullptr;
  std::uint64_t size_ = 0;
  bool ended_ = false;
};

/// The far end of a connection, which drops what it is sent.
class Peer {
 public:
  std::unique_ptr<Stream> connect(Wakeup& wakeup) {
    std::array<int, 2> ends{};
    require(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
    socket_.reset(ends[1]);
    return std::make_unique<Stream>(Socket(sys::Descriptor(ends[0]), wakeup));
  }
  void say(std::string_view bytes) const {
    std::array<char, 4096> dropped;
    while (::recv(socket_.get(), dropped.data(), dropped.size(), 0) > 0) continue;
    ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
  void hang_up() { socket_.reset(); }

 private:
  sys::Descriptor socket_;
};

Task<> serve(std::unique_ptr<Http2Stream> arrived, std::shared_ptr<Session> origin, Loop& loop) {
  Wakeup wakeup(loop);
  Checked downstream(std::move(arrived), wakeup);
  const Part first = downstream.receive();
  require(first.kind == Part::head || first.kind == Part::failed);
  // The proxy refuses these, or answers them itself.
  if (first.kind != Part::head || !first.message->authority || first.message->method == "CONNECT" ||
      !origin->has_room()) {
    co_return;
  }
  Checked upstream(std::make_unique<Http2Stream>(origin), wakeup);
  std::uint64_t bytes = 0;
  Relay up(downstream, upstream, bytes);
  Relay down(upstream, downstream, bytes);
  up.pass(first);
  for (bool running = true; running;) {
    const Relay::Progress sent = up.advance();
    const Relay::Progress received = down.advance();
    if ((up.done() && down.done()) || up.failure() || down.failure() || down.rejected()) break;
    if (std::max(sent, received) == Relay::has_more) wakeup.notify();
    running = co_await wakeup.until(never);
  }
}

Task<> play(std::string_view steps, std::array<Peer, 2>& peers, Wakeup& wakeup) {
  // Enough for a step to be read, relayed and written.
  constexpr int turns_per_step = 8;
  while (steps.size() >= 2) {
    Peer& peer = peers[steps[0] & 1];
    const std::string_view bytes = steps.substr(2, static_cast<unsigned char>(steps[1]));
    peer.say(bytes);
    if ((steps[0] & 2) != 0) peer.hang_up();
    steps.remove_prefix(2 + bytes.size());
    for (int turn = 0; turn < turns_per_step; ++turn) {
      wakeup.notify();
      co_await wakeup.until(never);
    }
  }
  wakeup.loop().stop();
}

}  // namespace

void examine(std::string_view input) {
  constexpr std::string_view settings = "\0\0\0\x04\0\0\0\0\0"sv;
  Loop loop;
  Wakeup wakeup(loop);
  std::array<Peer, 2> peers;
  const auto origin = Session::to_origin(peers[1].connect(wakeup), loop);
  const auto client = std::make_shared<Session>(
      peers[0].connect(wakeup), loop, [&](std::unique_ptr<Http2Stream> stream) {
        loop.spawn(serve(std::move(stream), origin, loop));
      });
  peers[0].say("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"s.append(settings));
  peers[1].say(settings);
  loop.spawn(client->run());
  loop.spawn(play(input, peers, wakeup));
  loop.run();
  // A task that throws leaves its session open, and each stream holds its session.
  require(client->ended() && origin->ended());
  require(client.use_count() == 1 && origin.use_count() == 1);
}

}  // namespace devbox::fuzz
