#include "proxy/http/refusal.hpp"

#include <fmt/core.h>

#include "sys/text.hpp"

namespace devbox::proxy {
namespace {

std::string_view phrase(int status) {
  switch (status) {
    case 400: return "Bad Request";
    case 403: return "Forbidden";
    case 408: return "Request Timeout";
    case 414: return "URI Too Long";
    case 429: return "Too Many Requests";
    case 431: return "Request Header Fields Too Large";
    case 502: return "Bad Gateway";
    case 503: return "Service Unavailable";
    case 504: return "Gateway Timeout";
    default: return "Refused";
  }
}

}  // namespace

void send_refusal(HttpStream& downstream, const Head& request,
                  const std::optional<Destination>& destination, const Failure& failure) {
  // With a small body out of the way, the connection can serve the next request.
  for (int parts = 0; parts < 4 && downstream.receive().kind == Part::data;) ++parts;

  const std::string where = destination ? " to " + destination->authority() : "";
  std::string text = failure.is_refusal()
                         ? fmt::format("devbox blocked this request{}", where)
                         : fmt::format("devbox could not complete this request{}", where);
  text += fmt::format(": {}\n", sys::printable(failure.detail));
  if (!failure.remedy.empty()) text += sys::printable(failure.remedy) + "\n";

  // Many clients show only the status line, so that names devbox too.
  Head reply{.status = failure.status,
             .phrase = fmt::format("{} (devbox: {})", phrase(failure.status), failure.reason),
             .length = text.size(),
             .has_body = request.method != "HEAD"};
  reply.fields.add("Content-Type", "text/plain; charset=utf-8");
  reply.fields.add("X-Content-Type-Options", "nosniff");
  reply.fields.add("Cache-Control", "no-store");
  reply.fields.add("X-Devbox-Reason", failure.reason);
  downstream.send({.kind = Part::head, .message = &reply});
  if (reply.has_body) downstream.send({.kind = Part::data, .bytes = text});
  downstream.send({.kind = Part::end});
}

}  // namespace devbox::proxy
