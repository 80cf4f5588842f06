#include "proxy/credentials/vault/injection.hpp"

#include <doctest/doctest.h>

#include <array>

#include "sys/base64.hpp"

using namespace devbox::proxy;
using devbox::sys::to_base64;
using namespace devbox::proxy::credentials;

namespace {

const std::array bindings{Binding{"TOKEN", "Authorization", "STANDIN1", "realreal", true}};
const std::string stranger(40, 'e');

Head request(std::string_view name, std::string_view value, std::string target = "/") {
  Head head{.method = "GET", .target = std::move(target)};
  head.fields.add(name, value);
  return head;
}

std::string injected(std::string_view name, std::string_view value) {
  Head head = request(name, value);
  inject(head, bindings);
  return std::string(*head.fields.find(name));
}

std::string basic(const std::string& pair) { return "Basic " + to_base64(pair); }

}  // namespace

TEST_CASE("a stand-in becomes the value in its own header") {
  CHECK(injected("authorization", "STANDIN1") == "realreal");
  CHECK(injected("Authorization", "Bearer STANDIN1") == "Bearer realreal");
  CHECK(injected("Authorization", "Token token=\"STANDIN1\"") == "Token token=\"realreal\"");
  CHECK(injected("Authorization", basic("me:STANDIN1")) == basic("me:realreal"));
  CHECK(injected("Authorization", basic("STANDIN1:")) == basic("realreal:"));
  CHECK(injected("Authorization", "Bearer sk-STANDIN1rest") == "Bearer realreal");
}

TEST_CASE("a stand-in stays as it is anywhere else") {
  CHECK(injected("User-Agent", "STANDIN1") == "STANDIN1");
  CHECK(injected("Authorization", stranger + " STANDIN1") == stranger + " STANDIN1");
  CHECK(injected("Authorization", "Bearer STANDIN1, more") == "Bearer STANDIN1, more");
}

TEST_CASE("a pinned host takes its own credential, or none") {
  CHECK_FALSE(check_pins(request("Accept", "*/*", "/?key=name"), bindings));
  CHECK_FALSE(check_pins(request("Authorization", "Bearer STANDIN1"), bindings));
  CHECK_FALSE(check_pins(request("X-Api-Key", "STANDIN1"), bindings));
  CHECK_FALSE(check_pins(request("Authorization", basic("x-access-token:STANDIN1")), bindings));

  CHECK(check_pins(request("Authorization", "Bearer other"), bindings));
  CHECK(check_pins(request("X-API-KEY", "other"), bindings));
  CHECK(check_pins(request("Authorization", basic(stranger + ":STANDIN1")), bindings));
  CHECK(check_pins(request("Authorization", basic("STANDIN1:" + stranger)), bindings));
  CHECK(check_pins(request("Authorization", "Bearer STANDIN1, Bearer " + stranger), bindings));
  CHECK(check_pins(request("Accept", "*/*", "/?a=b&access%5Ftoken=other"), bindings));
  CHECK(check_pins(request("Accept", "*/*", "/?key=" + stranger), bindings));
  Head both = request("Authorization", "Bearer STANDIN1");
  both.fields.add("Authorization", "Bearer other");
  CHECK(check_pins(both, bindings));

  auto unpinned = bindings;
  unpinned[0].pin = false;
  CHECK_FALSE(check_pins(both, unpinned));
}
