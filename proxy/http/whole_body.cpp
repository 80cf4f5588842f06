#include "proxy/http/whole_body.hpp"

#include <fmt/core.h>

#include "config/limits.hpp"

namespace devbox::proxy {

void answer_expectation(HttpStream& downstream, Head& request) {
  if (!request.fields.find("Expect")) return;
  request.fields.erase("Expect");
  Head go_on{.status = 100, .phrase = "Continue"};
  downstream.send({.kind = Part::head, .message = &go_on});
}

Failure body_timeout() { return {408, "body_timeout", "the body did not arrive in time"}; }

Failure body_over(std::size_t limit) {
  return {413, "body_too_large", fmt::format("the body is over {} bytes", limit)};
}

Task<Result<std::string>> read_whole_body(HttpStream& downstream, Head& request, std::size_t limit,
                                          Wakeup& wakeup) {
  answer_expectation(downstream, request);
  const Deadline deadline = after(config::limits::head_time);
  std::string body;
  for (Part part = downstream.receive(); part.kind != Part::end; part = downstream.receive()) {
    if (part.kind == Part::failed) co_return *part.failure;
    body += part.bytes;
    if (body.size() > limit) co_return body_over(limit);
    if (part.kind != Part::blocked) continue;
    downstream.flush();
    const bool in_time = co_await wakeup.until(deadline);
    if (!in_time) co_return body_timeout();
  }
  co_return body;
}

}  // namespace devbox::proxy
