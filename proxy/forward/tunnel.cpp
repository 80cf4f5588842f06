#include "proxy/forward/tunnel.hpp"

#include "config/limits.hpp"
#include "proxy/forward/dialer.hpp"
#include "proxy/packages/refusals.hpp"
#include "proxy/tls/sniff.hpp"

namespace devbox::proxy {
namespace {

/// One direction of a tunnel. Its end is passed on as a half-close.
struct Direction {
  /// `ok` if bytes moved.
  Io advance() {
    if (const Io room = to.flush(); room != Io::ok) return room;
    if (ended) return Io::closed;
    const Io step = meter.empty() ? from.forward(to, bytes) : forward_metered();
    if (step != Io::closed) return step;
    ended = true;
    to.finish(!from.closed_abruptly());
    return Io::ok;
  }

  Io forward_metered() {
    const Io read = from.input().empty() ? from.fill() : Io::ok;
    if (read != Io::ok) return read;
    const std::size_t taken = meter.take(from.input().size());
    over_budget = taken == 0 && !from.input().empty();
    to.write(from.input().substr(0, taken));
    from.consume(taken);
    bytes += taken;
    return Io::ok;
  }

  Stream& from;
  Stream& to;
  std::uint64_t& bytes;
  Budgets::Meter meter = {};
  bool over_budget = false;
  bool ended = false;
};

/// Holds the client's first bytes back until they are known not to be a TLS hello for another
/// name, which on a shared front would reach another site. `failed` if they are.
Io check_first_bytes(Stream& downstream, RequestRecord& record) {
  Io input = Io::ok;
  for (; input == Io::ok; input = downstream.fill()) {
    const std::string_view bytes = downstream.input();
    const Sniffed sniffed = suspect_hello(bytes);
    if (sniffed == Sniffed::undecided) continue;
    if (sniffed != Sniffed::tls) return Io::ok;
    Hello hello;
    const Io read = record.services().tls.read_hello(bytes, hello);
    if (read == Io::blocked && bytes.size() < config::limits::head_bytes) continue;
    if (read != Io::ok) {
      record.fail(bad_request("the TLS hello is malformed or too large"));
    } else if (!server_name_agrees(hello.server_name, record.destination().host)) {
      record.fail(name_mismatch(record.destination(), "the TLS hello", hello.server_name));
    }
    return record.failure() ? Io::failed : Io::ok;
  }
  if (input == Io::blocked) return input;
  if (input == Io::closed && suspect_hello(downstream.input()) != Sniffed::tls) return Io::ok;
  record.fail(client_closed());
  return Io::failed;
}

/// What the filters would refuse of a request, as far as it holds for a tunnel.
std::optional<Failure> refusal_for(const Permit& permit, Budgets::Meter& meter) {
  const Destination& destination = permit.destination();
  if (auto refusal = packages::refusal_of_tunnel(permit.services().setup.packages, destination.host,
                                                 destination.port)) {
    return refusal;
  }
  // The name leaves too, in its lookup.
  const std::size_t name = destination.host.text().size();
  if (!meter.empty() && meter.take(name) < name) return meter.refusal();
  return std::nullopt;
}

Task<std::unique_ptr<Stream>> open(Permit& permit, Budgets::Meter& meter, Stream& downstream,
                                   Wakeup& wakeup) {
  if (auto refusal = refusal_for(permit, meter)) {
    permit.record().fail(std::move(*refusal));
    co_return nullptr;
  }
  if (check_first_bytes(downstream, permit.record()) == Io::failed) co_return nullptr;
  std::unique_ptr<Stream> upstream = co_await dial(permit, wakeup);
  if (upstream && downstream.tls() != nullptr) {
    std::optional<Failure> failure = co_await secure(*upstream, permit, Alpn::nothing, wakeup);
    if (failure) permit.record().fail(std::move(*failure));
  }
  co_return upstream;
}

}  // namespace

Task<bool> tunnel(Client& client, Stream& downstream, Destination destination, TunnelMode mode,
                  Wakeup& wakeup) {
  destination.protocol = config::Protocol::tcp;
  RequestRecord record(client, std::move(destination));
  std::optional<Allowed> allowed = co_await Allowed::decide(record, {}, wakeup);
  std::optional<Permit> permit;
  if (allowed) permit = co_await Permit::issue(std::move(*allowed), wakeup);
  std::unique_ptr<Stream> upstream;
  Budgets::Meter meter = client.services.budgets.meter_for(record.destination());
  if (permit) upstream = co_await open(*permit, meter, downstream, wakeup);
  if (record.failure()) {
    downstream.reset_on_close();
    co_return true;
  }

  Direction up{downstream, *upstream, record.traffic().bytes_up, std::move(meter)};
  Direction down{*upstream, downstream, record.traffic().bytes_down};
  Io first_bytes = Io::blocked;
  Deadline deadline = after(config::limits::silence_time);
  while (!record.failure() && permit->still_valid()) {
    if (first_bytes == Io::blocked) {
      first_bytes = check_first_bytes(downstream, record);
      if (first_bytes == Io::failed) break;
      const bool spoke_first = record.traffic().bytes_down == 0 && !downstream.input().empty();
      if (spoke_first && mode == TunnelMode::until_client_speaks) co_return false;
    }
    const Io sent = first_bytes == Io::ok ? up.advance() : Io::blocked;
    if (up.over_budget) {
      record.fail(up.meter.refusal());
      break;
    }
    const Io received = down.advance();
    if (sent == Io::closed && received == Io::closed) co_return true;
    // The other direction may still hold the peer's last words.
    if (sent == Io::ok || received == Io::ok) {
      deadline = after(config::limits::silence_time);
      wakeup.notify();
    } else if (sent == Io::failed || received == Io::failed) {
      record.fail({0, "connection_reset", "one side reset the connection"});
      break;
    }
    const bool in_time = co_await wakeup.until(deadline);
    if (!in_time) record.fail(silence(wakeup.loop().stopping()));
  }
  downstream.reset_on_close();
  // A reset would drop what the kernel still holds of a finished upload.
  const bool delivered = wakeup.loop().stopping() && up.ended && upstream->queued() == 0;
  if (!delivered) upstream->reset_on_close();
  co_return true;
}

}  // namespace devbox::proxy
