#include "proxy/exchange.hpp"

#include "config/limits.hpp"
#include "proxy/capturing_leg.hpp"
#include "proxy/credentials/guard.hpp"
#include "proxy/credentials/login/broker.hpp"
#include "proxy/http2/channel.hpp"
#include "proxy/overrides.hpp"
#include "proxy/refusal.hpp"
#include "proxy/relay.hpp"
#include "proxy/upstream/dialer.hpp"

namespace devbox::proxy {
namespace {

constexpr std::chrono::seconds patience_with_leading_dial{2};

/// An admitted request and its reply.
class Exchange {
 public:
  Exchange(Client& client, Passage& passage, Leg& downstream, Head& request, Wakeup& wakeup)
      : client_(client),
        passage_(passage),
        downstream_(downstream),
        request_(request),
        wakeup_(wakeup) {}

  /// Afterwards the passage has the status that the client got, and the failure if there was one.
  Task<> run() {
    Pool& pool = passage_.services().pool;
    for (int tries = 0;; ++tries) {
      std::optional<Link> link = tries == 0 ? reuse() : std::nullopt;
      if (const auto leading = link ? nullptr : client_.leading_dial; leading && !leading->peek()) {
        co_await leading->get(wakeup_, after(patience_with_leading_dial));
        link = reuse();
      }
      const bool reused = link.has_value();
      if (!reused) link = co_await dial();
      if (!link || !passage_.still_admitted()) co_return;
      if (link->session && request_.websocket) {
        passage_.fail({502, "origin_protocol", "the origin speaks only HTTP/2, not WebSocket"});
        co_return;
      }

      std::optional<Failure> failure;
      if (link->session) {
        http2::Channel channel(link->session);
        channel.attach(wakeup_);
        failure = co_await relay(channel);
      } else {
        // Only an HTTP/1.1 client inside TLS can be shown a close that lacks the alert.
        const bool hides_close = client_.http2 || !client_.approach.dialled;
        link->connection->require_closing_alert(hides_close && !request_.websocket);
        failure = co_await relay(*link->connection);
        if (!failure) pool.put(passage_.destination(), std::move(*link));
      }
      if (!failure) co_return;
      if (tries > 0 || !may_retry(*failure, reused)) {
        passage_.fail(std::move(*failure));
        co_return;
      }
    }
  }

 private:
  Task<std::optional<Link>> dial() {
    std::shared_ptr<Promise<bool>> lead;
    if (client_.http2 && !client_.leading_dial) {
      lead = client_.leading_dial = std::make_shared<Promise<bool>>();
    }
    std::optional<Link> link;
    if (passage_.still_admitted()) link = co_await dial_http(passage_, client_.http2, wakeup_);
    if (link && link->session) passage_.services().pool.put(passage_.destination(), link->share());
    if (lead) {
      if (!link || link->session) client_.leading_dial.reset();
      wakeup_.loop().defer([lead] { lead->set(true); });
    }
    co_return link;
  }

  bool is_repeatable() const {
    return !request_.has_body &&
           (request_.method == "GET" || request_.method == "HEAD" || request_.method == "OPTIONS");
  }

  // An origin may close an idle connection just as a request leaves. Only a request that changes
  // nothing, or that the origin disowns, is sent again (RFC 9110, 9.2.2; RFC 9113, 8.7).
  bool may_retry(const Failure& failure, bool reused) const {
    if (heard_ || request_.has_body || failure.reason != "origin_closed") return false;
    return failure.unprocessed || (reused && is_repeatable());
  }

  std::optional<Link> reuse() {
    auto link = passage_.services().pool.take(passage_.destination(), client_.http2,
                                              !is_repeatable(), wakeup_);
    if (!link || (link->address && passage_.vet(*link->address))) return std::nullopt;
    passage_.address = link->address;
    return link;
  }

  /// What ends the exchange early, if anything does.
  std::optional<Failure> interruption(const Relay& up, const Relay& down) {
    if (up.failure()) return up.failure();
    if (down.failure()) return down.failure();
    if (down.rejected()) return client_closed();
    // A client that leaves during a long wait frees the origin too.
    if (up.ended() && !down.ended() && !request_.websocket) {
      const Part part = downstream_.receive();
      if (part.kind == Part::failed) return *part.failure;
    }
    return std::nullopt;
  }

  Task<std::optional<Failure>> relay(Leg& upstream) {
    Relay up(downstream_, upstream, passage_.bytes_up);
    Relay down(upstream, downstream_, passage_.bytes_down);
    up.pass({.kind = Part::head, .message = &request_});
    if (request_ended_) up.pass({.kind = Part::end});

    Deadline deadline = after(config::limits::silence_time);
    while (passage_.still_admitted()) {
      Relay::Progress progress = up.advance();
      const int status_before = down.status();
      if (!up.failure()) progress = std::max(progress, down.advance());
      // The final reply decides whether a WebSocket request has a body.
      if (request_.websocket && down.status() != status_before) progress = Relay::has_more;
      passage_.status = down.status();
      heard_ = down.heard();
      request_ended_ = up.ended();

      // An origin may answer first and read on, unless it has turned the request down.
      if (down.done() && (up.done() || down.status() >= 300 || upstream.flush() == Io::failed)) {
        co_return std::nullopt;
      }
      if (auto failure = interruption(up, down)) co_return failure;
      if (progress != Relay::stalled) deadline = after(config::limits::silence_time);
      if (progress == Relay::has_more) wakeup_.notify();
      const bool in_time = co_await wakeup_.until(deadline);
      if (!in_time) co_return silence(wakeup_.loop().stopping());
    }
    co_return passage_.failure();
  }

  Client& client_;
  Passage& passage_;
  Leg& downstream_;
  Head& request_;
  Wakeup& wakeup_;
  bool heard_ = false;
  bool request_ended_ = false;
};

Task<> run_guarded(Client& client, Passage& passage, credentials::Guard& guard, Leg& downstream,
                   Head& request, Wakeup& wakeup) {
  credentials::Vault& vault = *client.services.setup.vault;
  if (auto* login = vault.login_redeemed_by(passage.destination(), request)) {
    co_await answer_token_request(client, passage, *login, downstream, request, wakeup);
  } else if (const bool ready = co_await guard.prepare(passage); ready) {
    Exchange guarded_exchange(client, passage, guard, request, wakeup);
    co_await guarded_exchange.run();
    guard.conclude();
  }
}

/// Tells the client why its request failed, if it can still be told.
Task<> answer_failure(Client& client, Passage& passage, Leg& downstream, const Head& request,
                      Wakeup& wakeup) {
  const Failure& failure = *passage.failure();
  if (failure.status == 0 || passage.status != 0) co_return;
  if (client.http2 && (failure.unprocessed || failure.reset_code == http2::http1_required)) {
    // The client still has the body, and sends the request again by itself (RFC 9113, 7 and 8.7).
    downstream.send({.kind = Part::failed, .failure = &failure});
    co_return;
  }
  passage.status = failure.status;
  send_refusal(downstream, request, passage.known_destination(), failure);
  // One connection can leave hundreds of refusals unread. They must not crowd other requests out.
  if (client.http2 && client.services.passages > client.services.capacity / 2) {
    downstream.flush();
    co_return;
  }
  co_await drain(downstream, wakeup);
}

}  // namespace

Task<> drain(Leg& downstream, Wakeup& wakeup) {
  const Deadline deadline = after(config::limits::head_time);
  for (bool in_time = true; in_time && downstream.flush() == Io::blocked;) {
    in_time = co_await wakeup.until(deadline);
  }
}

Task<std::optional<Destination>> exchange(Client& client, Leg& client_leg, Part first,
                                          Wakeup& wakeup) {
  Head unread;
  Head& request = first.kind == Part::head ? *first.message : unread;
  Result<Destination> routed =
      first.kind == Part::head ? route(request, client.approach) : *first.failure;
  auto* destination = std::get_if<Destination>(&routed);
  if (destination != nullptr && request.method == "CONNECT") co_return std::move(*destination);

  const bool captured = !client.is_devbox && client.services.setup.log->captures();
  CapturingLeg capturing(client_leg);
  Leg& downstream = captured ? capturing : client_leg;

  credentials::Vault* vault = client.is_devbox ? nullptr : client.services.setup.vault;
  std::unique_ptr<credentials::Guard> guard;
  std::optional<Failure> refusal;
  if (destination == nullptr) {
    refusal = std::get<Failure>(routed);
  } else if (vault != nullptr) {
    guard = std::make_unique<credentials::Guard>(*vault, downstream, request, wakeup);
    refusal = guard->screen(*destination);
  }

  std::vector<Override> readings;
  if (!refusal) {
    auto judged = worst_readings({destination->protocol, destination->host, destination->port,
                                  request.method, request.target},
                                 request.fields, *client.services.setup.policy);
    if (auto* failure = std::get_if<Failure>(&judged)) refusal = std::move(*failure);
    if (!refusal) readings = std::get<0>(std::move(judged));
  }
  const std::string_view method = readings.empty() ? request.method : readings[0].method;
  const std::string_view target = readings.empty() ? request.target : readings[0].target;

  // A target that is not a path may be a URL with a password, and stays out of the log.
  const bool is_path = destination != nullptr || request.target.starts_with('/');
  Passage passage(client,
                  destination != nullptr ? std::move(*destination) : client.approach.dialled,
                  method, is_path ? target : std::string_view());
  bool admitted = false;
  if (refusal) {
    co_await passage.refuse(std::move(*refusal), wakeup);
  } else {
    admitted =
        co_await passage.admit(wakeup, std::span(readings).subspan(readings.empty() ? 0 : 1));
  }
  if (admitted && captured) capturing.start(passage, request);
  if (admitted && guard) {
    co_await run_guarded(client, passage, *guard, downstream, request, wakeup);
  } else if (admitted) {
    Exchange admitted_exchange(client, passage, downstream, request, wakeup);
    co_await admitted_exchange.run();
  }

  if (passage.failure()) co_await answer_failure(client, passage, downstream, request, wakeup);
  co_return std::nullopt;
}

}  // namespace devbox::proxy
