#include "proxy/upstream/company_proxy.hpp"

#include <doctest/doctest.h>

#include "sys/error.hpp"

using namespace devbox;
using proxy::CompanyProxies;

namespace {

proxy::Destination to(const char* host, std::uint16_t port = 443) {
  return {config::Protocol::https, config::Host::parse(host).value(), port};
}

}  // namespace

TEST_CASE("NO_PROXY exempts names, their subdomains, ports and ranges") {
  const CompanyProxies proxies(
      {.url = " proxy.test:3128 ",
       .no_proxy = {".corp.test", " A.test", "b.test:8443", "10.0.0.0/8"}});
  for (const char* host : {"corp.test", "x.corp.test", "a.test", "x.a.test", "10.1.2.3"}) {
    CHECK(proxies.choose(to(host)) == nullptr);
  }
  CHECK(proxies.choose(to("b.test", 8443)) == nullptr);
  for (const char* host : {"evilcorp.test", "b.test", "11.0.0.1"}) {
    CHECK(proxies.choose(to(host)) != nullptr);
  }
}

TEST_CASE("credentials come from the URL, and an unusable URL is an error") {
  const CompanyProxies proxies({.url = "http://me:p%40ss@proxy.test/"});
  CHECK(proxies.choose(to("a.test"))->authorization == "Basic bWU6cEBzcw==");
  CHECK(proxies.choose(to("a.test"))->port == 80);
  CHECK_THROWS_AS(CompanyProxies({.url = "socks5://proxy.test"}), sys::Error);
  CHECK_THROWS_AS(CompanyProxies({.url = "http://a b"}), sys::Error);
}
