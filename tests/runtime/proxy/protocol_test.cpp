#include "runtime/proxy/protocol.hpp"

#include <doctest/doctest.h>

#include <thread>

#include "runtime/proxy/broker_server.hpp"
#include "sys/error.hpp"
#include "sys/process.hpp"

namespace devbox::runtime {
namespace {

struct Ends {
  explicit Ends(std::size_t limit = SIZE_MAX) : Ends(sys::make_socket_pair(), limit) {}
  Ends(std::pair<sys::Descriptor, sys::Descriptor> sockets, std::size_t limit)
      : devbox(std::move(sockets.first), limit), proxy(std::move(sockets.second), SIZE_MAX) {}

  Link devbox;
  Link proxy;
};

TEST_CASE("a message of any size arrives whole") {
  Ends ends;
  for (const std::size_t size : {0, 1, 16378, 16379, 3'000'000}) {
    const std::string text(size, 'x');
    const std::jthread sender([&] { ends.proxy.send(FieldWriter().text(text)); });
    auto received = ends.devbox.receive();
    REQUIRE(received);
    CHECK((received->text() == text));
    CHECK(!received->has_more());
  }
}

TEST_CASE("a message past the limit is not taken") {
  Ends ends(20'000);
  ends.proxy.send(FieldWriter().text(std::string(20'000, 'x')));
  CHECK(!ends.devbox.receive());
}

TEST_CASE("a call throws what the other end threw, or that it has gone") {
  Ends ends;
  ends.proxy.reply([](FieldWriter&) { throw sys::Error("the cause"); });
  CHECK_THROWS_WITH_AS(ends.devbox.call({}), "the cause", sys::Error);
  ends.proxy.shut_down();
  CHECK_THROWS_AS(ends.devbox.call({}), sys::Error);
}

TEST_CASE("devbox hangs up on a request that makes no sense") {
  for (const FieldWriter& request :
       {FieldWriter(), FieldWriter{"9:x"}, FieldWriter().number(1000),
        message(Request::tokens).number(0), message(Request::look_up).number(1).text("a b"),
        message(Request::ask).number(1).number(99),
        message(Request::ask).number(1).number(0).text("a.test").number(80)}) {
    Ends ends;
    ends.proxy.send(request);
    BrokerServer({}, nullptr).serve(ends.devbox);
    CHECK(!ends.proxy.receive());
  }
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
  FieldWriter sent;
  write_rules(sent, settings);
  FieldReader in{sent.bytes};
  const config::NetworkSettings arrived = read_rules(in);
  FieldWriter again;
  write_rules(again, arrived);
  CHECK(again.bytes == sent.bytes);
  CHECK(arrived.allow.at(0).subdomains);
  CHECK(arrived.deny.at(0).telemetry);
  CHECK(arrived.unknown == config::Unknown::learn);
}

}  // namespace
}  // namespace devbox::runtime
