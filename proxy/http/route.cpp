#include "proxy/http/route.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sys/text.hpp"

namespace devbox::proxy {
namespace {

using config::Authority;
using config::Protocol;

bool names(std::string_view text, const Destination& destination) {
  if (!destination.host.address() && text == destination.host.text()) return true;
  const auto authority = Authority::parse(text);
  return authority && authority->host == destination.host &&
         authority->port.value_or(destination.port) == destination.port;
}

/// Takes the scheme and authority off an absolute-form target (RFC 9112, 3.2.2).
Result<Destination> split_absolute(Head& request) {
  const std::string_view url = request.target;
  const std::size_t scheme_end = url.find("://");
  const std::string scheme = sys::lowercase(url.substr(0, scheme_end));
  if (scheme_end == url.npos || (scheme != "http" && scheme != "https")) {
    return bad_request("the request target is neither a path nor an http or https URL");
  }
  const std::size_t start = scheme_end + 3;
  const std::size_t end = std::min(url.find_first_of("/?", start), url.size());
  const std::string_view text = url.substr(start, end - start);
  auto authority = Authority::parse(text);
  if (!authority) return bad_request("the request's URL has no valid host and port");

  // The URL overrides Host. One that names another host stays, to be refused.
  const bool secure = scheme == "https";
  Destination destination{secure ? Protocol::https : Protocol::http, std::move(authority->host),
                          authority->port.value_or(secure ? 443 : 80)};
  if (!request.authority || names(*request.authority, destination)) request.authority = text;
  request.target.erase(0, end);
  // RFC 9112, 3.2.4.
  if (request.target.empty() && request.method == "OPTIONS") {
    request.target = "*";
  } else if (!request.target.starts_with('/')) {
    request.target.insert(0, "/");
  }
  return destination;
}

Result<Destination> connect_target(const Head& request, const ConnectionInfo& connection) {
  if (connection.dialled) {
    return Failure{403, "nested_connect", "CONNECT through another server would hide the traffic",
                   "use the proxy settings that devbox provides, or none"};
  }
  auto authority = Authority::parse(request.target);
  if (!authority || !authority->port) return bad_request("the CONNECT target is not HOST:PORT");
  if (request.has_body) return bad_request("CONNECT cannot have a body");
  return Destination{Protocol::tcp, std::move(authority->host), *authority->port};
}

Result<Destination> named_by_target(Head& request, const ConnectionInfo& connection) {
  if (request.method == "CONNECT") return connect_target(request, connection);
  if (!request.target.starts_with('/') && (request.target != "*" || request.method != "OPTIONS")) {
    return split_absolute(request);
  }
  if (!connection.dialled) return bad_request("a request to the proxy itself needs a full URL");
  return *connection.dialled;
}

}  // namespace

std::string Destination::authority() const { return fmt::format("{}:{}", host.url_text(), port); }

bool server_name_agrees(std::string_view server_name, const config::Host& host) {
  return server_name.empty() || server_name == host.text() ||
         config::Host::parse(server_name) == host;
}

Failure name_mismatch(const Destination& dialled, std::string_view place, std::string_view named) {
  return {403, "name_mismatch",
          fmt::format("the connection goes to {} but {} names {}", dialled.authority(), place,
                      named.substr(0, 300)),
          "connect to the host by the name that the request uses"};
}

bool is_one_target(std::string_view target) {
  return std::ranges::none_of(target,
                              [](unsigned char c) { return c <= ' ' || c == 0x7f || c == '#'; });
}

Result<Destination> route(Head& request, const ConnectionInfo& connection) {
  if (!is_one_target(request.target)) {
    return bad_request("the request target holds a space, a control character or a fragment");
  }
  Result<Destination> result = named_by_target(request, connection);
  const auto* destination = std::get_if<Destination>(&result);
  if (destination == nullptr) return result;

  if (connection.dialled && *connection.dialled != *destination) {
    return name_mismatch(
        *connection.dialled, "the request's URL",
        fmt::format("{}://{}", name(destination->protocol), destination->authority()));
  }
  if (!server_name_agrees(connection.server_name, destination->host)) {
    return name_mismatch(*destination, "the TLS hello", connection.server_name);
  }
  // The Host of a CONNECT goes nowhere, and some clients put the proxy's name there.
  if (request.method == "CONNECT") return result;
  if (!request.authority) request.authority = destination->authority();
  const bool ascii =
      std::ranges::all_of(*request.authority, [](unsigned char c) { return c < 128; });
  if (!ascii || !names(*request.authority, *destination)) {
    return name_mismatch(*destination, "the Host field", *request.authority);
  }
  return result;
}

}  // namespace devbox::proxy
