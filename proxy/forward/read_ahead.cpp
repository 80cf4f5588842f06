#include "proxy/forward/read_ahead.hpp"

#include <fmt/core.h>

#include <utility>

#include "config/limits.hpp"

namespace devbox::proxy {

ReadAhead::ReadAhead(Request& request)
    : request_(request),
      client_(*std::exchange(request.downstream, static_cast<HttpStream*>(this))),
      memory_(request.record.services().held_bytes) {}

Task<> ReadAhead::read(std::function<bool(std::string_view)> is_enough) {
  RequestRecord& record = request_.record;
  if (request_.head.fields.find("Expect")) {
    request_.head.fields.erase("Expect");
    Head go_on{.status = 100, .phrase = "Continue"};
    client_.send({.kind = Part::head, .message = &go_on});
  }
  while (!is_enough(text_)) {
    const Part part = client_.receive();
    if (part.kind == Part::failed) co_return record.fail(*part.failure);
    ended_ = part.kind == Part::end;
    if (ended_) co_return;
    if (!memory_.resize(text_.size() + part.bytes.size())) co_return record.fail(too_much_held());
    text_ += part.bytes;
    if (part.kind != Part::blocked) continue;
    client_.flush();
    const bool in_time = co_await request_.wakeup.until(after(config::limits::head_time));
    if (!in_time) co_return record.fail({408, "body_timeout", "the body did not arrive in time"});
  }
}

Task<bool> ReadAhead::read_whole(std::size_t limit) {
  co_await read([limit](std::string_view start) { return start.size() > limit; });
  if (ended_) {
    request_.head.length = text_.size();
  } else if (!request_.record.failure()) {
    request_.record.fail({413, "body_too_large", fmt::format("the body is over {} bytes", limit)});
  }
  co_return ended_;
}

void ReadAhead::replace(std::string text) {
  if (!memory_.resize(text.size())) return request_.record.fail(too_much_held());
  text_ = std::move(text);
  request_.head.length = text_.size();
}

Task<> ReadAhead::skip_rest() {
  while (!ended_) {
    const Part part = client_.receive();
    if (part.kind == Part::failed) co_return;
    ended_ = part.kind == Part::end;
    if (ended_) co_return;
    // Other tasks get a turn, however fast the client sends.
    if (part.kind == Part::data) request_.wakeup.notify();
    client_.flush();
    const bool in_time = co_await request_.wakeup.until(after(config::limits::head_time));
    if (!in_time) co_return;
  }
}

Part ReadAhead::receive() {
  if (next_ == Part::blocked) return client_.receive();
  if (std::exchange(next_, Part::end) == Part::data && !text_.empty())
    return {.kind = Part::data, .bytes = text_};
  next_ = Part::blocked;
  std::string().swap(text_);
  memory_.resize(0);
  return ended_ ? Part{.kind = Part::end} : client_.receive();
}

}  // namespace devbox::proxy
