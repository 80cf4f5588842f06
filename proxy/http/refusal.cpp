#include "proxy/http/refusal.hpp"

#include <fmt/core.h>

#include "config/json.hpp"
#include "sys/text.hpp"

namespace devbox::proxy {
namespace {

std::string_view phrase(int status) {
  switch (status) {
    case 200: return "OK";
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

/// Many clients show only the status line, so that names devbox too.
std::string status_phrase(int status, const Failure& failure) {
  return fmt::format("{} (devbox: {})", phrase(status), failure.reason);
}

/// uv reads RFC 9457, npm `error`, and AWS's clients `message`.
std::string as_json(const Failure& failure, std::string_view line) {
  return fmt::format(R"({{"title":{0},"detail":{1},"error":{1},"message":{1}}})",
                     config::json_string(failure.reason), config::json_string(line)) +
         '\n';
}

std::string as_aws_xml(const Failure& failure, std::string_view line) {
  std::string escaped;
  for (const char c : line)
    escaped += c == '<' || c == '>' || c == '&' ? fmt::format("&#{};", int{c}) : std::string(1, c);
  return fmt::format("<Response><Error><Code>{}</Code><Message>{}</Message></Error></Response>\n",
                     failure.reason, escaped);
}

}  // namespace

void send_own_reply(HttpStream& downstream, const Head& request, const Failure& failure,
                    const OwnReply& own) {
  // With a small body out of the way, the connection can serve the next request.
  for (int parts = 0; parts < 4 && downstream.receive().kind == Part::data;) ++parts;

  Head reply{.status = own.status,
             .phrase = own.phrase.empty() ? status_phrase(own.status, failure) : own.phrase,
             .length = own.body.size(),
             .has_body = request.method != "HEAD"};
  reply.fields.add("Content-Type", own.type);
  reply.fields.add("X-Content-Type-Options", "nosniff");
  reply.fields.add("Cache-Control", "no-store");
  reply.fields.add("X-Devbox-Reason", failure.reason);
  downstream.send({.kind = Part::head, .message = &reply});
  if (reply.has_body) downstream.send({.kind = Part::data, .bytes = own.body});
  downstream.send({.kind = Part::end});
}

void send_refusal(HttpStream& downstream, const Head& request,
                  const std::optional<Destination>& destination, const Failure& failure,
                  RefusalFormat format) {
  const std::string where = destination ? " to " + destination->authority() : "";
  std::string text = failure.is_refusal()
                         ? fmt::format("devbox blocked this request{}", where)
                         : fmt::format("devbox could not complete this request{}", where);
  text += fmt::format(": {}\n", sys::printable(failure.detail));
  if (!failure.remedy.empty()) text += sys::printable(failure.remedy) + "\n";

  std::string status_line;
  std::string_view type = "text/plain; charset=utf-8";
  if (format != RefusalFormat::text) {
    const bool is_json = format == RefusalFormat::json;
    std::string line = fmt::format("devbox: {}", sys::printable(failure.detail));
    if (!failure.remedy.empty())
      line += (line.ends_with('.') ? " " : ". ") + sys::printable(failure.remedy);
    text = is_json ? as_json(failure, line) : as_aws_xml(failure, line);
    type = is_json ? "application/problem+json" : "application/xml";
    // pip shows nothing else.
    status_line = fmt::format("{} ({})", phrase(failure.status), line.substr(0, 1024));
  }
  send_own_reply(downstream, request, failure,
                 {failure.status, type, std::move(text), std::move(status_line)});
}

}  // namespace devbox::proxy
