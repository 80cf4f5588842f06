#include "proxy/dispatch.hpp"

#include <fmt/core.h>

#include "config/limits.hpp"
#include "config/policy/capture.hpp"
#include "proxy/admission/request_record.hpp"
#include "proxy/dns_server.hpp"
#include "proxy/forward/tunnel.hpp"
#include "proxy/http_server.hpp"
#include "proxy/tls/sniff.hpp"

namespace devbox::proxy {
namespace {

using config::Protocol;
using std::chrono::milliseconds;

// A silent client may be waiting for the origin's greeting. This is how long it has to speak first,
// where its port is not known for HTTP: briefly before a dial, and longer before a refusal, since
// only a client that speaks can be told why.
constexpr milliseconds wait_before_dial{20};
constexpr milliseconds wait_before_refusal{500};
/// A whole message of another protocol, such as "JDWP-Handshake", can read like the start of a
/// request. Where it would be tunnelled, this is how long the rest may take.
constexpr milliseconds wait_after_fragment{200};
/// A connection that has waited for less is probably about to be used.
constexpr milliseconds least_idle_time{1000};

/// A client connection whose destination is known and whose protocol is not.
class Dispatcher {
 public:
  Dispatcher(Client& client, std::unique_ptr<Stream> stream, Destination destination,
             Wakeup& wakeup)
      : client_(client),
        stream_(std::move(stream)),
        destination_(std::move(destination)),
        wakeup_(wakeup) {
    const config::NetworkPolicy& policy = *client.services.setup.policy;
    const config::Verdict verdict =
        policy.evaluate({Protocol::tcp, destination_.host, destination_.port});
    may_tunnel_ = verdict.allowed;
    must_tunnel_ = verdict.allowed && verdict.reason == config::Reason::allow_rule;
    may_send_http_ = policy.admits_http(destination_.host, destination_.port);
    expects_http_ = may_send_http_ || destination_.port == 443 || destination_.port == 80;
  }

  Task<> run() {
    // The client is at work on its hello meanwhile.
    if (may_send_http_ && !must_tunnel_ && destination_.port == 443)
      client_.services.tls.prepare(destination_.host);
    for (bool again = true; again;) {
      const Sniffed sniffed = co_await sniff_protocol();
      const bool plain = stream_->tls() == nullptr;
      const bool silent = stream_->input().empty();
      if (must_tunnel_ || sniffed == Sniffed::other || (sniffed == Sniffed::tls && !plain) ||
          (sniffed == Sniffed::undecided && !silent)) {
        co_await tunnel(client_, *stream_, destination_, TunnelMode::permanent, wakeup_);
        again = false;
      } else if (sniffed == Sniffed::tls) {
        again = co_await open_tls();
      } else if (sniffed != Sniffed::undecided) {
        co_await serve_http(sniffed);
        again = false;
      } else if (expects_http_) {
        co_await log_unused_connection();
        again = false;
      } else {
        const bool served = co_await tunnel(client_, *stream_, destination_,
                                            TunnelMode::until_client_speaks, wakeup_);
        again = !served;
      }
    }
  }

 private:
  Task<Sniffed> sniff_protocol() {
    const bool in_a_hurry = must_tunnel_ || !expects_http_;
    const Deadline for_head = after(config::limits::head_time);
    std::optional<Idle> idle;
    if (!in_a_hurry) idle.emplace(wakeup_);
    const Deadline for_first_byte =
        in_a_hurry ? after(may_tunnel_ ? wait_before_dial : wait_before_refusal) : for_head;
    for (bool in_time = true;;) {
      const bool silent = stream_->input().empty();
      const Sniffed sniffed = sniff(stream_->input(), !may_tunnel_);
      if (sniffed != Sniffed::undecided || (must_tunnel_ && !silent)) co_return sniffed;
      const Io input = stream_->fill();
      if (input == Io::ok) continue;
      if (input != Io::blocked || !in_time) co_return sniffed;
      Deadline deadline = silent ? for_first_byte : for_head;
      if (!silent && in_a_hurry) {
        const auto wait = may_tunnel_ ? wait_after_fragment : wait_before_refusal;
        deadline = std::min(deadline, after(wait));
      }
      in_time = co_await wakeup_.until(deadline);
    }
  }

  /// Whether a whole hello says that the client wants something other than HTTP.
  bool asks_for_other_protocol() {
    Hello hello;
    return client_.services.tls.read_hello(stream_->input(), hello) == Io::ok &&
           hello.other_protocol;
  }

  /// True once there is plain text to sniff.
  Task<bool> open_tls() {
    if (may_tunnel_ && asks_for_other_protocol()) {
      co_await tunnel(client_, *stream_, destination_, TunnelMode::permanent, wakeup_);
      co_return false;
    }
    TlsFactory::ServerHandshake handshake{destination_.host};
    stream_->start_tls(client_.services.tls.accept(handshake));
    const Deadline deadline = after(config::limits::head_time);
    Io step = stream_->handshake();
    bool in_time = true;
    for (const Idle idle(wakeup_); step == Io::blocked && in_time; step = stream_->handshake()) {
      in_time = co_await wakeup_.until(deadline);
    }
    client_.connection.server_name = std::move(handshake.server_name);
    if (step == Io::ok) {
      expects_http_ = expects_http_ || negotiated_http(*stream_);
      co_return true;
    }
    RequestRecord record(client_, as(Protocol::https));
    Failure failure = client_handshake_failure(*stream_, destination_.authority());
    record.fail(std::move(failure));
    co_await record.await_process(wakeup_);
    co_return false;
  }

  Task<> serve_http(Sniffed sniffed) {
    client_.connection.dialled = as(stream_->tls() != nullptr ? Protocol::https : Protocol::http);
    if (sniffed == Sniffed::http2) {
      co_await serve_http2(client_, std::move(stream_));
    } else {
      co_await serve_http1(client_, std::move(stream_), wakeup_);
    }
  }

  /// Browsers connect ahead of need. That is worth a record only where no request could have
  /// passed.
  Task<> log_unused_connection() {
    if (may_send_http_ || may_tunnel_) co_return;
    const bool secure = stream_->tls() != nullptr || destination_.port == 443;
    RequestRecord record(client_, as(secure ? Protocol::https : Protocol::http));
    Failure failure{403, "no_request", "the client connected and sent no request"};
    record.fail(std::move(failure));
    co_await record.await_process(wakeup_);
  }

  Destination as(Protocol protocol) const {
    return {protocol, destination_.host, destination_.port};
  }

  Client& client_;
  std::unique_ptr<Stream> stream_;
  Destination destination_;
  Wakeup& wakeup_;
  bool may_tunnel_;
  bool must_tunnel_;
  bool may_send_http_;
  bool expects_http_;
};

/// Counts a connection for as long as it lives.
struct CountedConnection {
  explicit CountedConnection(std::size_t& taken) : count(++taken) {}
  CountedConnection(const CountedConnection&) = delete;
  CountedConnection& operator=(const CountedConnection&) = delete;
  ~CountedConnection() { --count; }

  std::size_t& count;
};

/// Origins close idle connections, and many clients leave that to them. So past the limit, those
/// that have been idle longest give way.
bool make_room(Services& services) {
  if (services.connections <= services.capacity) return true;
  const std::size_t excess = services.connections - services.capacity;
  std::size_t ended = 0;
  while (ended < excess && services.loop.end_idlest(least_idle_time)) ++ended;
  return ended > 0;
}

}  // namespace

bool is_direct(const config::Address& source) { return config::special_kind(source) == "loopback"; }

Task<> serve_connection(Services& services, sys::Descriptor socket, Flow flow) {
  static const config::Address gateway = *config::Address::parse(config::capture::gateway);
  const CountedConnection counted(services.connections);
  Wakeup wakeup(services.loop);
  auto stream = std::make_unique<Stream>(Socket(std::move(socket), wakeup));
  Client client{services, services.owners.look_up(flow)};
  Destination destination{Protocol::tcp, services.names.host_at(flow.destination),
                          flow.destination_port};

  if (!make_room(services)) {
    stream->reset_on_close();
    RequestRecord record(client, destination);
    Failure failure{503, "too_many_connections",
                    fmt::format("more than {} connections are open at once", services.capacity)};
    record.fail(std::move(failure));
    co_await record.await_process(wakeup);
    co_return;
  }
  if (flow.destination_port == 53) {
    co_await serve_dns_stream(client, *stream, wakeup);
    co_return;
  }
  if (is_direct(flow.source) ||
      (flow.destination == gateway && flow.destination_port == config::capture::proxy_port)) {
    std::optional<Connect> connect = co_await serve_http1(client, std::move(stream), wakeup);
    if (!connect) co_return;
    stream = std::move(connect->stream);
    destination = std::move(connect->destination);
    // Some clients look the name up first, and ask for its address.
    if (const auto address = destination.host.address()) {
      destination.host = services.names.host_at(*address);
    }
  }
  Dispatcher dispatcher(client, std::move(stream), std::move(destination), wakeup);
  co_await dispatcher.run();
}

}  // namespace devbox::proxy
