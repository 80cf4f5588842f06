#include "proxy/http1/connection.hpp"

#include <fmt/compile.h>

#include <utility>

#include "config/limits.hpp"

namespace devbox::proxy::http1 {
namespace {

template <typename... Texts>
void write(Stream& stream, const Texts&... texts) {
  (stream.write(texts), ...);
}

void write_fields(Stream& stream, const Fields& fields) {
  for (const Field field : fields) write(stream, field.name, ": ", field.value, "\r\n");
}

}  // namespace

Connection::Connection(std::unique_ptr<Stream> stream, Reader::Reads reads)
    : stream_(std::move(stream)), reader_(reads) {}

Connection::~Connection() {
  // Here an ordinary close would say that the body is complete.
  if (stream_ && sending_ == Sending::until_close) stream_->reset_on_close();
}

Part Connection::receive() {
  for (;;) {
    std::string_view input = stream_->input();
    const Part part = reader_.next(input);
    stream_->consume(stream_->input().size() - input.size());
    // A WebSocket request that is turned down has no frames to end with a close.
    const bool declined = part.kind == Part::head && part.message->status >= 200;
    if (declined && sending_ == Sending::until_close) sending_ = Sending::counted;
    // What the peer sends ahead of its turn waits in the kernel. Reading goes on only to see it go.
    if (part.kind != Part::blocked || (reader_.resting() && !input.empty())) return part;
    const Io read = stream_->fill();
    if (read == Io::blocked) return part;
    if (read != Io::ok) return lost(read);
  }
}

void Connection::send(const Part& part) {
  if (part.kind == Part::failed) return;
  if (part.kind == Part::head) return send_head(*part.message);
  if (part.kind == Part::end) return send_end(part);
  if (sending_ != Sending::chunks) return stream_->write(part.bytes);
  write(*stream_, fmt::format(FMT_COMPILE("{:x}\r\n"), part.bytes.size()), part.bytes, "\r\n");
}

void Connection::send_end(const Part& part) {
  if (sending_ == Sending::chunks) {
    stream_->write("0\r\n");
    if (part.trailers != nullptr) write_fields(*stream_, *part.trailers);
    stream_->write("\r\n");
  } else if (sending_ == Sending::until_close) {
    // Without the alert such a body may be cut (RFC 9112, 9.8). That is for the peer to weigh.
    stream_->finish(!part.abrupt);
    closing_ = true;
  }
  sending_ = Sending::done;
}

void Connection::finish_head(const Head& head, Sending how, std::string_view connection_option) {
  write_fields(*stream_, head.fields);
  if (head.length)
    write(*stream_, "Content-Length: ", fmt::format_int(*head.length).c_str(), "\r\n");
  if (how == Sending::chunks) stream_->write("Transfer-Encoding: chunked\r\n");
  if (head.websocket) {
    stream_->write("Upgrade: websocket\r\n");
    connection_option = "Upgrade";
  }
  if (!connection_option.empty()) write(*stream_, "Connection: ", connection_option, "\r\n");
  stream_->write("\r\n");
  sending_ = how;
}

bool Connection::reusable() const {
  return reader_.done() && reader_.framing().keep_alive && sending_ == Sending::done && !closing_ &&
         stream_->queued() == 0;
}

Downstream::Downstream(std::unique_ptr<Stream> stream)
    : Connection(std::move(stream), Reader::requests) {}

void Downstream::next_exchange() {
  reader_.restart();
  sending_ = Sending::nothing;
}

void Downstream::send_head(const Head& head) {
  const Framing& request = reader_.framing();
  if (head.is_interim() && request.http10) return;
  write(*stream_, "HTTP/1.1 ", fmt::format_int(head.status).c_str(), " ", head.phrase, "\r\n");
  if (head.is_interim()) return finish_head(head, Sending::nothing, "");

  Sending how = Sending::counted;
  if (head.has_body && !head.length) {
    how = head.until_close || request.http10 ? Sending::until_close : Sending::chunks;
  }
  // After a refusal the rest of the request is not read, so nothing can follow it.
  const bool abandoned = head.status >= 300 && !reader_.resting();
  closing_ = closing_ || abandoned || !request.keep_alive || how == Sending::until_close;
  reader_.settle_upgrade(head.websocket);
  finish_head(head, how, closing_ ? "close" : request.http10 ? "keep-alive" : "");
}

Part Downstream::lost(Io how) {
  // A plain client may close its half and still wait for the reply.
  if (how == Io::closed && (!reader_.done() || stream_->tls() == nullptr))
    return reader_.at_close();
  failure_ = client_closed();
  return {.kind = Part::failed, .failure = &failure_};
}

Upstream::Upstream(std::unique_ptr<Stream> stream)
    : Connection(std::move(stream), Reader::responses) {}

void Upstream::address_proxy(std::string url_prefix, std::string authorization) {
  url_prefix_ = std::move(url_prefix);
  authorization_ = std::move(authorization);
}

std::chrono::milliseconds Upstream::idle_time() const {
  using std::chrono::milliseconds;
  constexpr std::chrono::seconds longest = config::limits::origin_idle_time;
  const std::optional<std::uint64_t>& announced = reader_.framing().idle_seconds;
  if (!announced || std::cmp_greater(*announced, longest.count())) return longest;
  const milliseconds time = std::chrono::seconds(*announced);
  return time - std::min(milliseconds(1000), time / 2);
}

void Upstream::send_head(const Head& head) {
  reader_.expect_reply_to(head);
  // A proxy is asked for "*" by a URL without a path (RFC 9112, 3.2.4).
  const bool bare = head.target == "*" && !url_prefix_.empty();
  write(*stream_, head.method, " ", url_prefix_, bare ? std::string_view() : head.target,
        " HTTP/1.1\r\nHost: ", *head.authority, "\r\n");
  if (!authorization_.empty()) write(*stream_, "Proxy-Authorization: ", authorization_, "\r\n");
  Sending how = head.has_body && !head.length ? Sending::chunks : Sending::counted;
  if (head.websocket) how = Sending::until_close;
  finish_head(head, how, head.fields.find("te") ? "TE" : "");
}

Part Upstream::lost(Io how) {
  if (how == Io::closed || reader_.done()) {
    Part part = reader_.at_close();
    part.abrupt = stream_->closed_abruptly();
    if (part.kind != Part::end || !part.abrupt || !requires_alert_) return part;
    // RFC 9112, 9.8.
    failure_ = {
        502, "origin_closed",
        "the reply has no length and TLS ended without its closing alert, so it may be cut"};
  } else {
    failure_ = {502, "origin_closed", "the connection to the origin broke: " + stream_->error()};
  }
  return {.kind = Part::failed, .failure = &failure_};
}

}  // namespace devbox::proxy::http1
