#include "config/policy/host.hpp"

#include <doctest/doctest.h>

#include <string>

namespace devbox::config {
namespace {

using namespace std::string_view_literals;

std::string canonical(std::string_view text) {
  const auto host = Host::parse(text);
  return host ? host->text() : "refused";
}

std::string kind(std::string_view text) {
  return std::string(special_kind(Address::parse(text).value()).value_or("public"));
}

TEST_CASE("a host has one spelling") {
  CHECK(canonical("API.Example.COM.") == "api.example.com");
  CHECK(canonical("bücher.example") == "xn--bcher-kva.example");
  CHECK(canonical("ｅｘａｍｐｌｅ。com") == "example.com");
  CHECK(canonical("_srv.s3-1.example") == "_srv.s3-1.example");
  CHECK(canonical("[2001:DB8:0::1]") == "2001:db8::1");
  CHECK(Host::parse("2001:db8::1")->url_text() == "[2001:db8::1]");
  CHECK(Host::parse("192.0.2.1")->address().has_value());
}

TEST_CASE("a host that could be read in two ways is refused") {
  for (const std::string_view text :
       {""sv,           "."sv,          "a..b"sv,         ".a"sv,          "a.."sv,
        "a\0.b"sv,      "a\r\nb"sv,     "a b"sv,          "a/b"sv,         "a@b"sv,
        "a%2eb"sv,      "2130706433"sv, "127.1"sv,        "0x7f.0.0.1"sv,  "0x7f000001"sv,
        "0177.0.0.1"sv, "127.0.0.1."sv, "１２７.0.0.1"sv, "[192.0.2.1]"sv, "[example.com]"sv,
        "[]"sv,         "[::1"sv,       "fe80::1%eth0"sv, "\xff.example"sv}) {
    CAPTURE(std::string(text));
    CHECK(canonical(text) == "refused");
  }
  CHECK(canonical(std::string(63, 'a') + ".example") != "refused");
  CHECK(canonical(std::string(64, 'a') + ".example") == "refused");
}

TEST_CASE("an authority has a valid port or none") {
  CHECK(Authority::parse("example.com:8443")->port == 8443);
  CHECK(Authority::parse("[::1]:22")->port == 22);
  CHECK_FALSE(Authority::parse("[::1]")->port);
  for (const char* text : {"a:0", "a:65536", "a:+1", "a:1:2", "a:1 ", "u@a:1", "::1", "[::1]x"}) {
    CAPTURE(text);
    CHECK_FALSE(Authority::parse(text));
  }
}

TEST_CASE("special ranges are told from their public neighbours") {
  const std::pair<const char*, const char*> cases[] = {{"0.0.0.0", "unspecified"},
                                                       {"127.255.0.1", "loopback"},
                                                       {"::1", "loopback"},
                                                       {"169.254.169.254", "link-local"},
                                                       {"168.63.129.16", "cloud platform"},
                                                       {"172.15.255.255", "public"},
                                                       {"172.16.0.0", "private"},
                                                       {"172.31.255.255", "private"},
                                                       {"172.32.0.0", "public"},
                                                       {"100.63.255.255", "public"},
                                                       {"100.100.100.200", "carrier-grade NAT"},
                                                       {"100.128.0.0", "public"},
                                                       {"198.19.0.1", "reserved"},
                                                       {"224.0.0.1", "multicast"},
                                                       {"255.255.255.255", "reserved"},
                                                       {"192.0.2.1", "public"},
                                                       {"198.51.100.1", "public"},
                                                       {"203.0.113.1", "public"},
                                                       {"2001:db8::1", "public"},
                                                       {"fd00:ec2::254", "private"},
                                                       {"fe80::1", "link-local"},
                                                       {"fec0::1", "reserved"},
                                                       {"ff02::1", "multicast"},
                                                       {"::ffff:203.0.113.1", "IPv4-in-IPv6"},
                                                       {"64:ff9b::7f00:1", "IPv4-in-IPv6"},
                                                       {"2002:7f00:1::", "IPv4-in-IPv6"},
                                                       {"2001::1", "IPv4-in-IPv6"}};
  for (const auto& entry : cases) {
    CAPTURE(entry.first);
    CHECK(kind(entry.first) == entry.second);
  }
}

TEST_CASE("a range holds its own family's addresses") {
  const auto range = AddressRange::parse("10.20.0.0/15").value();
  CHECK(range.contains(*Address::parse("10.21.255.255")));
  CHECK_FALSE(range.contains(*Address::parse("10.22.0.0")));
  CHECK_FALSE(AddressRange::parse("0.0.0.0/0")->contains(*Address::parse("::1")));
  CHECK_FALSE(AddressRange::parse("10.0.0.0/33"));
  CHECK_FALSE(AddressRange::parse("10.0.0.0/"));
}

}  // namespace
}  // namespace devbox::config
