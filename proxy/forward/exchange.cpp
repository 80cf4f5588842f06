#include "proxy/forward/exchange.hpp"

#include "config/limits.hpp"
#include "proxy/forward/dialer.hpp"
#include "proxy/forward/filter_chain.hpp"
#include "proxy/http/refusal.hpp"
#include "proxy/http/relay.hpp"
#include "proxy/http2/stream.hpp"

namespace devbox::proxy {
namespace {

constexpr std::chrono::seconds wait_for_leading_dial{2};

/// Sends a permitted request to its origin, and relays the reply.
class Forwarder {
 public:
  Forwarder(Permit& permit, HttpStream& downstream, Head& request, Wakeup& wakeup)
      : permit_(permit),
        record_(permit.record()),
        client_(record_.client()),
        downstream_(downstream),
        request_(request),
        wakeup_(wakeup) {}

  /// Afterwards the record has the status that the client got, and the failure if there was one.
  Task<> run() {
    Pool& pool = record_.services().pool;
    for (int tries = 0;; ++tries) {
      std::optional<UpstreamConnection> upstream = tries == 0 ? reuse() : std::nullopt;
      if (const auto leading = upstream ? nullptr : client_.leading_dial;
          leading && !leading->peek()) {
        co_await leading->get(wakeup_, after(wait_for_leading_dial));
        upstream = reuse();
      }
      const bool reused = upstream.has_value();
      if (!reused) upstream = co_await dial();
      if (!upstream || !permit_.still_valid()) co_return;
      if (upstream->http2 && request_.websocket) {
        record_.fail({502, "origin_protocol", "the origin speaks only HTTP/2, not WebSocket"});
        co_return;
      }

      std::optional<Failure> failure;
      if (upstream->http2) {
        http2::Http2Stream stream(upstream->http2);
        stream.attach(wakeup_);
        failure = co_await relay(stream);
      } else {
        // Only an HTTP/1.1 client inside TLS can be shown a close that lacks the alert.
        const bool hides_close = client_.http2 || !client_.connection.dialled;
        upstream->http1->require_closing_alert(hides_close && !request_.websocket);
        failure = co_await relay(*upstream->http1);
        if (!failure) pool.put(record_.destination(), std::move(*upstream));
      }
      if (!failure) co_return;
      if (tries > 0 || !may_retry(*failure, reused) || !pay_again()) {
        record_.fail(std::move(*failure));
        co_return;
      }
    }
  }

 private:
  Task<std::optional<UpstreamConnection>> dial() {
    std::shared_ptr<Promise<bool>> lead;
    if (client_.http2 && !client_.leading_dial) {
      lead = client_.leading_dial = std::make_shared<Promise<bool>>();
    }
    std::optional<UpstreamConnection> upstream;
    if (permit_.still_valid()) upstream = co_await dial_http(permit_, client_.http2, wakeup_);
    if (upstream && upstream->http2)
      record_.services().pool.put(record_.destination(), upstream->share());
    if (lead) {
      if (!upstream || upstream->http2) client_.leading_dial.reset();
      wakeup_.loop().defer([lead] { lead->set(true); });
    }
    co_return upstream;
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

  /// Whether `limits.sent` has room for the head once more.
  bool pay_again() {
    Budgets::Meter meter = record_.services().budgets.meter_for(record_.destination());
    const std::size_t size = head_size({.kind = Part::head, .message = &request_});
    return meter.empty() || (size <= meter.left() && meter.take(size) == size);
  }

  std::optional<UpstreamConnection> reuse() {
    auto upstream = record_.services().pool.take(record_.destination(), client_.http2,
                                                 !is_repeatable(), wakeup_);
    if (!upstream || !permit_.reuse(*upstream)) return std::nullopt;
    return upstream;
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

  Task<std::optional<Failure>> relay(HttpStream& upstream) {
    Relay up(downstream_, upstream, record_.traffic().bytes_up, &record_.traffic().head_bytes_up);
    Relay down(upstream, downstream_, record_.traffic().bytes_down);
    up.pass({.kind = Part::head, .message = &request_});
    if (request_ended_) up.pass({.kind = Part::end});

    Deadline deadline = after(config::limits::silence_time);
    while (permit_.still_valid()) {
      Relay::Progress progress = up.advance();
      const int status_before = down.status();
      if (!up.failure()) progress = std::max(progress, down.advance());
      // The final reply decides whether a WebSocket request has a body.
      if (request_.websocket && down.status() != status_before) progress = Relay::has_more;
      record_.traffic().status = down.status();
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
    co_return record_.failure();
  }

  Permit& permit_;
  RequestRecord& record_;
  Client& client_;
  HttpStream& downstream_;
  Head& request_;
  Wakeup& wakeup_;
  bool heard_ = false;
  bool request_ended_ = false;
};

/// Tells the client why its request failed, if it can still be told.
Task<> answer_failure(const Request& request, FilterChain& filters) {
  RequestRecord& record = request.record;
  HttpStream& downstream = *request.downstream;
  const Client& client = record.client();
  const Failure& failure = *record.failure();
  if (failure.status == 0 || record.traffic().status != 0) co_return;
  if (client.http2 && (failure.unprocessed || failure.reset_code == http2::http1_required)) {
    // The client still has the body, and sends the request again by itself (RFC 9113, 7 and 8.7).
    downstream.send({.kind = Part::failed, .failure = &failure});
    co_return;
  }
  const bool answered = co_await filters.answer(failure);
  if (answered) co_return;
  record.traffic().status = failure.status;
  send_refusal(downstream, request.head, record.known_destination(), failure,
               request.refusal_format);
  // One connection can leave hundreds of refusals unread. They must not crowd other requests out.
  if (client.http2 && client.services.open_requests > client.services.capacity / 2) {
    downstream.flush();
    co_return;
  }
  co_await drain(downstream, request.wakeup);
}

}  // namespace

Task<> drain(HttpStream& downstream, Wakeup& wakeup) {
  const Deadline deadline = after(config::limits::head_time);
  for (bool in_time = true; in_time && downstream.flush() == Io::blocked;) {
    in_time = co_await wakeup.until(deadline);
  }
}

Task<std::optional<Destination>> exchange(Client& client, HttpStream& downstream, Part first,
                                          Wakeup& wakeup) {
  Head unread;
  Head& request = first.kind == Part::head ? *first.message : unread;
  Result<Destination> routed =
      first.kind == Part::head ? route(request, client.connection) : *first.failure;
  auto* destination = std::get_if<Destination>(&routed);
  if (destination != nullptr && request.method == "CONNECT") co_return std::move(*destination);

  RequestRecord record(
      client, destination != nullptr ? std::move(*destination) : client.connection.dialled);
  Request filtered{record, request, wakeup, &downstream};
  FilterChain filters(filtered);
  if (destination == nullptr) {
    record.fail(std::get<Failure>(routed));
  } else {
    filters.on_head();
  }
  // A target that is not a path may be a URL with a password, and stays out of the log.
  const bool is_path = destination != nullptr || request.target.starts_with('/');
  record.set_line(request.method, is_path ? request.target : std::string_view());

  if (filters.precedes_policy()) co_await filters.before_policy();
  std::optional<Permit> permit;
  if (record.failure()) {
    co_await record.await_process(wakeup);
  } else if (auto allowed = co_await Allowed::decide(record, filtered.lines, wakeup); allowed) {
    if (const auto limit = filters.body_limit()) co_await filters.on_body(*limit);
    permit = co_await Permit::issue(std::move(*allowed), wakeup);
  }

  bool forwards = permit.has_value();
  if (forwards && !filters.empty()) forwards = co_await filters.before_send(*permit);
  if (forwards) {
    Forwarder forwarder(*permit, *filtered.downstream, request, wakeup);
    co_await forwarder.run();
    if (!filters.empty()) co_await filters.after_reply();
  }

  if (record.failure()) co_await answer_failure(filtered, filters);
  co_return std::nullopt;
}

}  // namespace devbox::proxy
