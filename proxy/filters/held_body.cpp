#include "proxy/filters/held_body.hpp"

namespace devbox::proxy {

Task<bool> HeldBody::read(std::size_t limit) {
  Result<std::string> body = too_much_held();
  if (memory_.resize(std::min<std::uint64_t>(request_.head.length.value_or(limit), limit)))
    body = co_await read_whole_body(*request_.downstream, request_.head, limit, request_.wakeup);
  if (auto* failure = std::get_if<Failure>(&body)) {
    request_.record.fail(std::move(*failure));
    co_return false;
  }
  text_ = std::get<std::string>(std::move(body));
  memory_.resize(text_.size());
  co_return true;
}

void HeldBody::pass_on() {
  request_.head.length = text_.size();
  request_.downstream = &replay_.emplace(*request_.downstream, text_);
}

}  // namespace devbox::proxy
