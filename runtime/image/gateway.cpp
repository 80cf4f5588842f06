#include "runtime/image/gateway.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <thread>

#include "config/limits.hpp"
#include "config/policy/socket_address.hpp"
#include "proxy/upstream/lookup.hpp"
#include "sandbox/channels/socket_proxy.hpp"
#include "sys/file.hpp"
#include "sys/text.hpp"

namespace devbox::runtime::image {
namespace {

using config::Address;
using config::Protocol;
using sys::Descriptor;
using Text = std::string_view;

/// The registry counts as the user's own mirror: its name may stand for a LAN address.
config::NetworkSettings settings_for(const config::NetworkSettings& network,
                                     const config::Authority& registry) {
  config::NetworkSettings settings{.mode = config::Mode::all,
                                   .private_ranges = network.private_ranges};
  const std::string port = registry.port ? fmt::format(":{}", *registry.port) : "";
  for (const char* scheme : {"https", "http"}) {
    const std::string url = fmt::format("{}://{}{}", scheme, registry.host.url_text(), port);
    settings.allow.emplace_back(config::Rule::parse(url)).reaches_lan = true;
  }
  return settings;
}

std::vector<Address> addresses_of(const proxy::Lookup& lookup) {
  std::vector<Address> addresses;
  addresses.reserve(lookup.addresses.size());
  for (const proxy::ResolvedAddress& each : lookup.addresses) addresses.push_back(each.address);
  return addresses;
}

Descriptor connect_any(const std::vector<Address>& addresses, std::uint16_t port) {
  for (const Address& address : addresses) {
    const config::SocketAddress target(address, port);
    Descriptor socket(::socket(target.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
    // It bounds connect() too. The later addresses share the time that the client waits.
    const timeval time{config::limits::connect_time.count() / (addresses.size() > 1 ? 4 : 1)};
    ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &time, sizeof time);
    if (::connect(socket.get(), target.get(), target.size()) == 0) return socket;
  }
  return {};
}

void join(const Descriptor& client, const Descriptor& origin) {
  sandbox::pass_bytes(client.get(), origin.get(), true);
}

void relay(const Descriptor& client) {
  const auto asked = config::SocketAddress::of(client.get(), ::getsockname);
  if (const Descriptor origin = connect_any({asked.address()}, asked.port())) join(client, origin);
}

void answer(const Descriptor& client, Text status) {
  std::ignore = sys::write_all(client.get(), fmt::format("HTTP/1.1 {}\r\n\r\n", status));
}

}  // namespace

Gateway::Gateway(const config::NetworkSettings& network, config::Authority registry, int refusals)
    : registry_(std::move(registry)),
      host_ports_(network.host_ports),
      policy_(settings_for(network, registry_)),
      company_proxies_(network.upstream),
      refusals_(refusals) {}

void Gateway::serve(const std::vector<Listener>& listeners) const {
  std::vector<pollfd> waits;
  waits.reserve(listeners.size());
  for (const Listener& listener : listeners) waits.push_back({listener.socket.get(), POLLIN});
  for (;;) {
    ::poll(waits.data(), waits.size(), -1);
    for (const Listener& listener : listeners) {
      Descriptor client(::accept4(listener.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!client) continue;
      std::thread([this, &listener, accepted = std::move(client)] {
        listener.is_relay ? relay(accepted) : forward(accepted);
      }).detach();
    }
  }
}

std::optional<std::vector<Address>> Gateway::vet(const proxy::Destination& destination) const {
  const config::Host& host = destination.host;
  const config::Access access{destination.protocol, host, destination.port, "GET", "/"};
  const std::uint16_t port = destination.port;
  const bool is_registry = host == registry_.host &&
                           (registry_.port ? *registry_.port == port : port == 443 || port == 80);
  const proxy::Lookup lookup = proxy::look_up(host.text());
  for (const auto& [address, own] : lookup.addresses) {
    const bool is_loopback = config::special_kind(address) == "loopback";
    const bool is_here = is_loopback || own;
    // The owner of any other name could point it at this machine.
    const bool is_spelled_out =
        host.address() || (is_loopback && host.text().ends_with(".localhost"));
    if ((is_registry && is_spelled_out) || (is_here && std::ranges::count(host_ports_, port) > 0) ||
        policy_.evaluate_address(access, address, own).allowed) {
      continue;
    }
    const std::string remedy =
        is_here ? fmt::format("if that port of this machine is meant, open it with --host-port {}",
                              port)
                : "if that server is yours, add its range to network.private";
    std::ignore = sys::write_all(
        refusals_,
        fmt::format("{} ({}, {})\t{}\n", destination.authority(), address.text(),
                    config::special_kind(address).value_or("this machine's own"), remedy));
    return std::nullopt;
  }
  return addresses_of(lookup);
}

void Gateway::forward(const Descriptor& client) const {
  const std::string head = sandbox::read_head(client.get());
  const std::size_t line_end = head.find("\r\n");
  const auto words = sys::split(Text(head).substr(0, line_end), ' ');
  if (words.size() != 3) return;
  const bool is_tunnel = words[0] == "CONNECT";
  constexpr Text scheme = "http://";
  if (!is_tunnel && !words[1].starts_with(scheme)) return answer(client, "400 Bad Request");
  const Text url = words[1].substr(is_tunnel ? 0 : scheme.size());
  const std::size_t path = std::min(url.find('/'), url.size());
  const auto server = config::Authority::parse(url.substr(0, path));
  if (!server) return answer(client, "400 Bad Request");
  const proxy::Destination destination{is_tunnel ? Protocol::https : Protocol::http, server->host,
                                       server->port.value_or(80)};
  const auto addresses = vet(destination);
  if (!addresses) return answer(client, "403 Forbidden\r\nConnection: close");

  const proxy::CompanyProxy* company = company_proxies_.choose(destination);
  const Descriptor origin =
      company != nullptr
          ? connect_any(addresses_of(proxy::look_up(company->host.text())), company->port)
          : connect_any(*addresses, destination.port);
  if (!origin)
    return answer(client,
                  fmt::format("502 cannot reach {}\r\nConnection: close", server->host.text()));
  if (is_tunnel && company == nullptr) {
    answer(client, "200 OK");
    return join(client, origin);
  }
  std::string start =
      fmt::format("{} {} {}", words[0], company != nullptr ? words[1] : url.substr(path), words[2]);
  if (company != nullptr && !company->authorization.empty())
    start += "\r\nProxy-Authorization: " + company->authorization;
  if (is_tunnel) {
    if (sys::write_all(origin.get(), start + head.substr(line_end))) join(client, origin);
  } else if (sys::write_all(origin.get(),
                            start + "\r\nConnection: close" + head.substr(line_end))) {
    // Nothing more passes, since the client's next request may be for another host.
    sandbox::pass_bytes(client.get(), origin.get(), false);
  }
}

}  // namespace devbox::runtime::image
