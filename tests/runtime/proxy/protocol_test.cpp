#include "runtime/proxy/protocol.hpp"

#include <doctest/doctest.h>

#include "runtime/proxy/broker_server.hpp"
#include "sys/error.hpp"
#include "sys/process.hpp"

namespace devbox::runtime {
namespace {

using sys::ipc::Channel;

struct Ends {
  explicit Ends(std::pair<sys::Descriptor, sys::Descriptor> sockets = sys::make_socket_pair())
      : devbox(std::move(sockets.first), sys::ipc::unlimited),
        proxy(std::move(sockets.second), sys::ipc::unlimited) {}

  Channel devbox;
  Channel proxy;
};

TEST_CASE("devbox hangs up on a request that makes no sense") {
  using namespace to_broker;
  Ends ends;
  const auto host = *config::Host::parse("a.test");
  SUBCASE("an order") { ends.proxy.send(to_proxy::Stop{}); }
  SUBCASE("no such login") { ends.proxy.send(ReadTokens{0}); }
  SUBCASE("no name") { ends.proxy.send(LookUp{1, "a b"}); }
  SUBCASE("no protocol") { ends.proxy.send(Ask{1, {static_cast<config::Protocol>(33), host}}); }
  SUBCASE("nobody to ask") { ends.proxy.send(Ask{1, {config::Protocol::tcp, host, 80}}); }
  serve_as_broker({}, ends.devbox, nullptr);
  CHECK(!ends.proxy.receive());
}

TEST_CASE("reloaded rules reach the proxy as they are") {
  config::NetworkSettings settings{.mode = config::Mode::all, .mode_source = "--net"};
  for (const char* text :
       {"GET,HEAD *.a.test:8443/x/**", "tcp://[2001:db8::1]:22", "http://b.test"})
    settings.allow.push_back(config::Rule::parse(text));
  settings.deny.push_back(config::Rule::parse("c.test"));
  settings.deny[0].text = "@preset";
  settings.deny[0].source = "file:3";
  settings.deny[0].telemetry = true;
  settings.private_ranges.push_back(*config::AddressRange::parse("10.0.0.0/8"));
  settings.unknown = config::Unknown::learn;
  Ends ends;
  ends.devbox.send(to_proxy::SetPolicy{settings});
  const auto arrived = ends.proxy.receive()->open<to_proxy::SetPolicy>().settings;
  for (std::size_t i = 0; i < settings.allow.size(); ++i)
    CHECK(arrived.allow.at(i).canonical() == settings.allow[i].canonical());
  CHECK(arrived.private_ranges.at(0).text() == "10.0.0.0/8");
  CHECK(arrived.deny.at(0).source == "file:3");
  CHECK(arrived.allow.at(0).subdomains);
  CHECK(arrived.deny.at(0).telemetry);
  CHECK(arrived.unknown == config::Unknown::learn);
}

}  // namespace
}  // namespace devbox::runtime
