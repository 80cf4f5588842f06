#include "proxy/http/failure.hpp"

#include <fmt/core.h>

#include "config/limits.hpp"

namespace devbox::proxy {

Failure client_closed() { return {0, "client_closed", "the client closed the connection"}; }

Failure bad_request(std::string detail) { return {400, "bad_request", std::move(detail)}; }

Failure bad_response(const std::string& detail) {
  return {502, "bad_response", "the origin's reply is refused: " + detail};
}

Failure head_too_large() {
  return {431, "head_too_large",
          fmt::format("the head is past the limit of {} bytes or {} fields",
                      config::limits::head_bytes, config::limits::head_fields)};
}

Failure too_many_interim_replies() {
  return bad_response(fmt::format("it has over {} interim heads", config::limits::interim_replies));
}

Failure too_much_held() {
  return {503, "too_many_requests", "too many large messages are being read at once"};
}

Failure silence(bool stopping) {
  if (stopping) return {0, "run_ended", "the run ended first"};
  return {504, "silence_timeout",
          fmt::format("nothing moved for {} seconds", config::limits::silence_time.count())};
}

}  // namespace devbox::proxy
