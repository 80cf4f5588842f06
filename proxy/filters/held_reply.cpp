#include "proxy/filters/held_reply.hpp"

#include <array>

#include "proxy/forward/exchange.hpp"

namespace devbox::proxy {

HeldReply::HeldReply(Request& request, std::size_t limit, std::function<bool(Head&)> wanted)
    : request_(request), client_(*request.downstream), limit_(limit), wanted_(std::move(wanted)) {
  credentials::ask_for_readable_reply(request.head);
  request.downstream = this;
}

void HeldReply::send(const Part& part) {
  if (!taken_ && part.kind == Part::head && !part.message->is_interim() && wanted_(*part.message))
    reply_.emplace(limit_, request_.record.services().held_bytes);
  if (taken_ || !reply_) return client_.send(part);
  reply_->add(part);
  if (reply_->failure) request_.record.fail(*reply_->failure);
}

Io HeldReply::flush() {
  if (taken_ || !reply_) return client_.flush();
  return reply_->failure ? Io::failed : Io::ok;
}

Message* HeldReply::take() {
  taken_ = true;
  if (!reply_) return nullptr;
  // The client has heard nothing, and so can still be told of a failure.
  request_.record.traffic().status = 0;
  return reply_->whole && !request_.record.failure() ? &reply_->message : nullptr;
}

Task<> HeldReply::pass_on(std::span<const std::string_view> pieces) {
  constexpr std::size_t slice_bytes = 64 << 10;
  Head& head = reply_->message.head;
  if (head.has_body) {
    head.length = 0;
    for (const std::string_view piece : pieces) *head.length += piece.size();
  }
  head.until_close = false;
  request_.record.traffic().status = head.status;
  client_.send({.kind = Part::head, .message = &head});
  for (const std::string_view piece : pieces) {
    for (std::size_t at = 0; at < piece.size(); at += slice_bytes) {
      client_.send({.kind = Part::data, .bytes = piece.substr(at, slice_bytes)});
      co_await drain(client_, request_.wakeup);
      if (client_.flush() != Io::ok) co_return request_.record.fail(client_closed());
    }
  }
  client_.send({.kind = Part::end});
  co_await drain(client_, request_.wakeup);
}

Task<> HeldReply::pass_on() {
  const std::array<std::string_view, 1> whole{reply_->message.body};
  co_await pass_on(whole);
}

}  // namespace devbox::proxy
