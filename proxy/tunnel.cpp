#include "proxy/tunnel.hpp"

#include "config/limits.hpp"
#include "proxy/opening.hpp"
#include "proxy/upstream/dialer.hpp"

namespace devbox::proxy {
namespace {

/// One direction of a tunnel. Its end is passed on as a half-close.
struct Direction {
  /// `ok` if bytes moved.
  Io advance() {
    if (const Io room = to.flush(); room != Io::ok) return room;
    if (ended) return Io::closed;
    const Io step = from.forward(to, bytes);
    if (step != Io::closed) return step;
    ended = true;
    to.finish(!from.closed_abruptly());
    return Io::ok;
  }

  Stream& from;
  Stream& to;
  std::uint64_t& bytes;
  bool ended = false;
};

/// Holds the client's first bytes back until they are known not to be a TLS hello for another
/// name, which on a shared front would reach another site. `failed` if they are.
Io screen_opening(Stream& downstream, Passage& passage) {
  Io input = Io::ok;
  for (; input == Io::ok; input = downstream.fill()) {
    const std::string_view bytes = downstream.input();
    const Opening opening = suspect_hello(bytes);
    if (opening == Opening::undecided) continue;
    if (opening != Opening::tls) return Io::ok;
    Hello hello;
    const Io read = passage.services().tls.read_hello(bytes, hello);
    if (read == Io::blocked && bytes.size() < config::limits::head_bytes) continue;
    if (read != Io::ok) {
      passage.fail(bad_request("the TLS hello is malformed or too large"));
    } else if (!server_name_agrees(hello.server_name, passage.destination().host)) {
      passage.fail(name_mismatch(passage.destination(), "the TLS hello", hello.server_name));
    }
    return passage.failure() ? Io::failed : Io::ok;
  }
  if (input == Io::blocked) return input;
  if (input == Io::closed && suspect_hello(downstream.input()) != Opening::tls) return Io::ok;
  passage.fail(client_closed());
  return Io::failed;
}

Task<std::unique_ptr<Stream>> open(Passage& passage, Stream& downstream, Wakeup& wakeup) {
  const bool admitted = co_await passage.admit(wakeup);
  if (!admitted || screen_opening(downstream, passage) == Io::failed) co_return nullptr;
  std::unique_ptr<Stream> upstream = co_await dial(passage, wakeup);
  if (upstream && downstream.tls() != nullptr) {
    std::optional<Failure> failure = co_await secure(*upstream, passage, Offer::nothing, wakeup);
    if (failure) passage.fail(std::move(*failure));
  }
  co_return upstream;
}

}  // namespace

Task<bool> tunnel(Client& client, Stream& downstream, Destination destination,
                  Commitment commitment, Wakeup& wakeup) {
  destination.protocol = config::Protocol::tcp;
  Passage passage(client, std::move(destination));
  const std::unique_ptr<Stream> upstream = co_await open(passage, downstream, wakeup);
  if (passage.failure()) {
    downstream.reset_on_close();
    co_return true;
  }

  Direction up{downstream, *upstream, passage.bytes_up};
  Direction down{*upstream, downstream, passage.bytes_down};
  Io screen = Io::blocked;
  Deadline deadline = after(config::limits::silence_time);
  while (!passage.failure() && passage.still_admitted()) {
    if (screen == Io::blocked) {
      screen = screen_opening(downstream, passage);
      if (screen == Io::failed) break;
      const bool spoke_first = passage.bytes_down == 0 && !downstream.input().empty();
      if (spoke_first && commitment == Commitment::until_client_speaks) co_return false;
    }
    const Io sent = screen == Io::ok ? up.advance() : Io::blocked;
    const Io received = down.advance();
    if (sent == Io::closed && received == Io::closed) co_return true;
    // The other direction may still hold the peer's last words.
    if (sent == Io::ok || received == Io::ok) {
      deadline = after(config::limits::silence_time);
      wakeup.notify();
    } else if (sent == Io::failed || received == Io::failed) {
      passage.fail({0, "connection_reset", "one side reset the connection"});
      break;
    }
    const bool in_time = co_await wakeup.until(deadline);
    if (!in_time) passage.fail(silence(wakeup.loop().stopping()));
  }
  downstream.reset_on_close();
  // A reset would drop what the kernel still holds of a finished upload.
  const bool delivered = wakeup.loop().stopping() && up.ended && upstream->queued() == 0;
  if (!delivered) upstream->reset_on_close();
  co_return true;
}

}  // namespace devbox::proxy
