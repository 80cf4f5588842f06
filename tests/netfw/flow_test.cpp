#include "netfw/flow.hpp"

#include <doctest/doctest.h>

namespace devbox::netfw {
namespace {

Packet syn(const char* source, const char* destination) {
  return {{true, *config::Address::parse(source), 40000, *config::Address::parse(destination), 443},
          0xffffffff};
}

TEST_CASE("a reset comes from the destination, and no part of a header parses") {
  for (const Packet& packet : {syn("198.19.0.2", "192.0.2.1"), syn("::1", "2001:db8::1")}) {
    const auto bytes = reset_for(packet);
    const auto reset = Packet::parse(bytes);
    REQUIRE(reset);
    CHECK(reset->flow.tcp);
    CHECK(reset->flow.source == packet.flow.destination);
    CHECK(reset->flow.destination == packet.flow.source);
    CHECK(reset->flow.source_port == 443);
    CHECK(reset->flow.destination_port == 40000);
    for (std::size_t size = 0; size < bytes.size() - 12; ++size) {
      CHECK_FALSE(Packet::parse(std::span(bytes).first(size)));
    }
  }
}

}  // namespace
}  // namespace devbox::netfw
