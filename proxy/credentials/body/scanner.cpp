#include "proxy/credentials/body/scanner.hpp"

#include <fmt/core.h>

#include "proxy/credentials/body/compressed.hpp"
#include "proxy/credentials/body/framed.hpp"
#include "proxy/credentials/body/plain.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::credentials {
namespace {

/// The codings that the body has been through, as one list.
std::string content_codings(const Head& head) {
  std::string codings;
  for (const Field field : head.fields) {
    if (!sys::equals_ignoring_case(field.name, "Content-Encoding")) continue;
    for (const std::string_view part : sys::split(field.value, ',')) {
      const std::string coding = sys::lowercase(sys::trim(part));
      if (coding.empty() || coding == "identity") continue;
      codings += (codings.empty() ? "" : ", ") + coding;
    }
  }
  return codings;
}

std::optional<Framing> framing_of(const Head& head) {
  const std::string type = sys::lowercase(head.fields.find("Content-Type").value_or(""));
  if (type.starts_with("application/vnd.amazon.eventstream")) return Framing::amazon_events;
  const bool grpc =
      type.starts_with("application/connect+") ||
      (type.starts_with("application/grpc") && !type.starts_with("application/grpc-web-text"));
  return grpc ? std::optional(Framing::grpc) : std::nullopt;
}

}  // namespace

std::optional<Failure> Inspection::treat(std::span<char> traffic, bool more) {
  auto result = watchlist.treat(traffic, treatment, more);
  if (auto* failure = std::get_if<Failure>(&result)) return std::move(*failure);
  if (auto& name = std::get<std::string>(result); !name.empty()) found = std::move(name);
  return std::nullopt;
}

Failure Inspection::unreadable(std::string_view cause) const {
  const bool reply = treatment == Treatment::scrub;
  return {
      reply ? 502 : 400, "uninspectable",
      fmt::format("the {} cannot be searched for secrets: {}", reply ? "reply" : "request", cause)};
}

bool is_compressed(const Head& head) {
  return sys::coding_named(content_codings(head)).has_value();
}

Result<std::unique_ptr<BodyScanner>> scanner_for(Head& head, Inspection& inspection) {
  if (head.websocket) return framed_scanner(Framing::websocket, inspection);
  const std::string codings = content_codings(head);
  if (const auto coding = sys::coding_named(codings)) {
    if (inspection.treatment == Treatment::stop) return watching_scanner(coding, inspection);
    head.fields.erase("Content-Encoding");
    head.length.reset();
    return decoding_scanner(*coding, inspection);
  }
  // Uploads carry labels such as "aws-chunked", which leave the bytes as they are.
  const bool stacked = codings.find(',') != std::string::npos && !has_token(codings, "aws-chunked");
  if (inspection.treatment == Treatment::scrub ? !codings.empty() : stacked) {
    return inspection.unreadable("its Content-Encoding is not one of gzip, deflate, br and zstd");
  }
  if (const auto framing = framing_of(head)) return framed_scanner(*framing, inspection);
  if (inspection.treatment == Treatment::scrub) return std::make_unique<PlainScanner>(inspection);
  return watching_scanner(std::nullopt, inspection);
}

void ask_for_readable_reply(Head& request) {
  const auto offered = request.fields.find("Accept-Encoding");
  const bool gzip = offered && has_token(*offered, "gzip");
  for (const char* name : {"Accept-Encoding", "grpc-accept-encoding", "connect-accept-encoding"}) {
    request.fields.erase(name);
  }
  request.fields.add("Accept-Encoding", gzip ? "gzip" : "identity");
}

}  // namespace devbox::proxy::credentials
