#include "config/policy/collector.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "config/policy/host.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Protocol = Collector::Protocol;
using Transport = Collector::Transport;

struct Scheme {
  Protocol protocol;
  std::string_view prefix;
  Transport transport;
  std::uint16_t port;
};

constexpr std::array schemes{
    Scheme{Protocol::syslog, "udp://", Transport::udp, 514},
    Scheme{Protocol::syslog, "tcp://", Transport::tcp, 514},
    Scheme{Protocol::syslog, "tls://", Transport::tls, 6514},
    Scheme{Protocol::otlp, "http://", Transport::tcp, 80},
    Scheme{Protocol::otlp, "https://", Transport::tls, 443},
};

Collector parse_url(Protocol protocol, std::string_view text, const char* remedy) {
  for (const Scheme& scheme : schemes) {
    if (scheme.protocol != protocol || !sys::lowercase(text).starts_with(scheme.prefix)) continue;
    const std::string_view rest = text.substr(scheme.prefix.size());
    const std::string_view path = rest.substr(std::min(rest.find('/'), rest.size()));
    const auto where = Authority::parse(rest.substr(0, rest.size() - path.size()));
    if (!where || std::ranges::any_of(path, [](char c) { return c <= ' ' || c > '~'; })) break;
    const std::string port = where->port ? fmt::format(":{}", *where->port) : "";
    return {protocol,
            scheme.transport,
            where->host.text(),
            where->port.value_or(scheme.port),
            where->host.url_text() + port,
            std::string(path)};
  }
  // The text is not repeated: a URL that is refused may hold a password.
  throw sys::Error("this is not the address of a collector", remedy);
}

}  // namespace

Collector Collector::syslog(std::string_view text) {
  constexpr std::string_view socket = "unix://";
  text = sys::trim(text);
  if (sys::equals_ignoring_case(text, "local")) text = "/dev/log";
  if (sys::lowercase(text).starts_with(socket)) text.remove_prefix(socket.size());
  if (text.starts_with('/')) {
    return {.protocol = Protocol::syslog, .transport = Transport::local, .path = std::string(text)};
  }
  return parse_url(Protocol::syslog, text,
                   "write \"local\", or udp://, tcp:// or tls:// with HOST:PORT");
}

Collector Collector::otlp(std::string_view text) {
  Collector collector = parse_url(Protocol::otlp, sys::trim(text),
                                  "write https://HOST:4318, with credentials in \"otlp_headers\"");
  if (collector.path.size() <= 1) collector.path = "/v1/logs";
  return collector;
}

}  // namespace devbox::config
