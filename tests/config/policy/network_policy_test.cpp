#include "config/policy/network_policy.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "config/glob.hpp"
#include "config/policy/network_settings.hpp"

namespace devbox::config {
namespace {

using Texts = std::vector<std::string>;
using enum Protocol;

NetworkSettings settings(const Texts& allow, const Texts& deny = {}, Mode mode = Mode::allow) {
  NetworkSettings result{.mode = mode};
  for (const std::string& text : allow) result.allow.push_back(Rule::parse(text));
  for (const std::string& text : deny) result.deny.push_back(Rule::parse(text));
  return result;
}

struct Probe {
  explicit Probe(const NetworkSettings& given) : policy(given) {}

  std::string operator()(Protocol protocol, std::string_view host, std::uint16_t port,
                         std::string_view method = {}, std::string_view target = {}) const {
    return std::string(
        name(policy.evaluate({protocol, Host::parse(host).value(), port, method, target}).reason));
  }
  std::string get(std::string_view target) const {
    return (*this)(https, "a.test", 443, "GET", target);
  }
  std::string at(std::string_view address, bool own = false) const {
    const Verdict verdict = policy.evaluate_address(
        {https, *Host::parse("a.test"), 443, "GET", "/"}, Address::parse(address).value(), own);
    return verdict.allowed ? "dial" : std::string(name(verdict.reason));
  }

  NetworkPolicy policy;
};

TEST_CASE("the mode comes first") {
  CHECK(Probe(settings({"a.test"}, {}, Mode::deny)).get("/") == "mode");
  CHECK(Probe(settings({"a.test"}, {}, Mode::loopback)).get("/") == "mode");
  CHECK(Probe(settings({})).get("/") == "no_rule");
  const Probe all(settings({}, {"b.test", "c.test/x"}, Mode::all));
  CHECK(all.get("/") == "mode_all");
  CHECK(all(tcp, "a.test", 22) == "mode_all");
  CHECK(all(tcp, "b.test", 22) == "deny_rule");
  CHECK(all(tcp, "c.test", 443) == "not_inspectable");
  CHECK(all(udp, "192.0.2.1", 443) == "no_rule");
  CHECK(all(http, "169.254.169.254", 80, "GET", "/") == "private_address");
  CHECK(all(http, "x.localhost", 80, "GET", "/") == "private_address");
}

TEST_CASE("an allow is read narrowly") {
  const Probe probe(settings({"a.test", "*.b.test", "https://c.test", "GET d.test:8443",
                              "tcp://e.test:22", "udp://192.0.2.1:53"}));
  CHECK(probe(http, "a.test", 80, "PUT", "/") == "allow_rule");
  CHECK(probe(https, "a.test", 8443, "GET", "/") == "no_rule");
  CHECK(probe(tcp, "a.test", 443) == "no_rule");
  CHECK(probe(https, "x.a.test", 443, "GET", "/") == "no_rule");
  CHECK(probe(https, "x.y.b.test", 443, "GET", "/") == "allow_rule");
  CHECK(probe(https, "b.test", 443, "GET", "/") == "no_rule");
  CHECK(probe(http, "c.test", 80, "GET", "/") == "no_rule");
  CHECK(probe(http, "c.test", 443, "GET", "/") == "no_rule");
  CHECK(probe(https, "d.test", 8443, "GET", "/") == "allow_rule");
  CHECK(probe(https, "d.test", 8443, "get", "/") == "no_rule");
  CHECK(probe(tcp, "e.test", 22) == "allow_rule");
  CHECK(probe(tcp, "e.test", 23) == "no_rule");
  CHECK(probe(udp, "192.0.2.1", 53) == "allow_rule");
  CHECK(probe(tcp, "192.0.2.1", 53) == "no_rule");
  CHECK(probe.policy.admits_http(*Host::parse("d.test"), 8443));
  CHECK_FALSE(probe.policy.admits_http(*Host::parse("e.test"), 22));
}

TEST_CASE("a deny is read broadly and beats every allow") {
  const Probe probe(settings({"*.test", "tcp://a.test:22", "tcp://b.test:443"},
                             {"https://a.test", "POST b.test"}));
  CHECK(probe(http, "a.test", 80, "GET", "/") == "deny_rule");
  CHECK(probe(tcp, "a.test", 22) == "deny_rule");
  CHECK(probe(https, "b.test", 443, "post", "/") == "deny_rule");
  CHECK(probe(https, "b.test", 443, "GET", "/") == "allow_rule");
  CHECK(probe(tcp, "b.test", 443) == "not_inspectable");
}

TEST_CASE("no spelling of a denied path gets through") {
  const Probe probe(settings({"a.test"}, {"a.test/admin/**", "a.test/api/keys", "a.test/g%2Fp"}));
  for (const char* path : {"/admin",
                           "/admin/",
                           "/admin?x",
                           "/ADMIN/x",
                           "/%61dmin",
                           "/%2561dmin",
                           "//admin",
                           "/./admin",
                           "/x/../admin",
                           "/x/%2e%2E/admin",
                           "/x/..%2fadmin",
                           "/x/..;/admin",
                           "/x\\..\\admin",
                           "/x%5c..%5cadmin",
                           "/admin;a=b/x",
                           "/admin%00x",
                           "/admin#x",
                           "/admin%3fx",
                           "/admin.",
                           "/admin%20",
                           "/admin/../x",
                           "//other/admin",
                           "/x//../admin",
                           "/x/.%09./admin",
                           "/api/keys/",
                           "/api//keys",
                           "/api/%2e%2e/../keys",
                           "/g/p",
                           "/g%2fp"}) {
    CAPTURE(path);
    CHECK(probe.get(path) == "deny_rule");
  }
  CHECK(probe.get("/x/%c0%ae%c0%ae/admin") == "ambiguous_path");
  CHECK(probe.get("/%u0061dmin") == "ambiguous_path");
  for (const char* path : {"/administrator", "/x/admin", "/x?/admin", "/a%2Fb", "/100%",
                           "/api/keys/1", "*", "/web/2020/https://b.test/a%20b;c=d/caf%C3%A9."}) {
    CAPTURE(path);
    CHECK(probe.get(path) == "allow_rule");
  }
}

TEST_CASE("an allowed path must be allowed under every reading") {
  const Probe probe(settings({"a.test/guide/**", "a.test/files/*", "a.test/p/g%2Fr/**"}));
  for (const char* path : {"/guide", "/guide/a/b?x=/../..", "/%67uide/a", "/guide/a/../b",
                           "/guide//a", "/guide/@scope%2fname", "/files/a%20b", "/p/g%2fr/x"}) {
    CAPTURE(path);
    CHECK(probe.get(path) == "allow_rule");
  }
  for (const char* path : {"/guide/../x", "/guide/%2e%2e/x", "/guide/..%2Fx", "/guide/..;/x",
                           "/guide/%252e%252e/x", "/guide/..\\x", "/files/..", "/files/a%2Fb"}) {
    CAPTURE(path);
    CHECK(probe.get(path) == "ambiguous_path");
  }
  for (const char* path :
       {"/guidebook", "/Guide/a", "/x/../guide/a", "/files/a/b", "/p/g/r/x", "*"}) {
    CAPTURE(path);
    CHECK(probe.get(path) == "no_rule");
  }
}

TEST_CASE("an address that is not public needs a grant") {
  NetworkSettings given = settings({"a.test", "tcp://10.0.0.5:22", "127.0.0.1"}, {"203.0.113.9"});
  given.private_ranges.push_back(*AddressRange::parse("10.20.0.0/16"));
  const Probe probe(given);
  CHECK(probe.at("203.0.113.1") == "dial");
  CHECK(probe.at("203.0.113.1", true) == "private_address");
  CHECK(probe.at("203.0.113.9") == "deny_rule");
  CHECK(probe.at("10.20.1.1") == "dial");
  CHECK(probe.at("10.0.0.5") == "private_address");
  CHECK(probe.at("::ffff:10.20.1.1") == "private_address");
  CHECK(probe(tcp, "10.0.0.5", 22) == "allow_rule");
  CHECK(probe(http, "127.0.0.1", 80, "GET", "/") == "private_address");

  given.allow.clear();
  given.unknown = Unknown::learn;
  CHECK(Probe(given).at("203.0.113.1") == "dial");
  CHECK(Probe(given).at("10.20.1.1") == "private_address");
}

TEST_CASE("telemetry is denied unless a rule allows it") {
  NetworkSettings given = settings({}, {"a.test"}, Mode::all);
  given.deny[0].telemetry = true;
  CHECK(Probe(given).get("/") == "telemetry");
  given.allow.push_back(Rule::parse("a.test"));
  CHECK(Probe(given).get("/") == "allow_rule");
}

TEST_CASE("the remedy is a command that allows the request and no shell text") {
  const Host host = *Host::parse("a.test");
  const Access access{https, host, 443, "PUT", "/a*/$(x)'?token=1"};
  const Probe narrow(settings({"GET a.test"}));
  CHECK(remedy(access, narrow.policy.evaluate(access))
            .ends_with(R"(devbox allow 'PUT a.test/a%2A/$(x)'\''')"));
  CHECK(Probe(settings({rule_for(access, true)})).policy.evaluate(access).allowed);
  CHECK(
      remedy(access, Probe(settings({})).policy.evaluate(access)).ends_with("devbox allow a.test"));
}

TEST_CASE("the index decides as a search through all rules would") {
  std::mt19937 random(2);
  const auto pick = [&](const Texts& texts) { return texts[random() % texts.size()]; };
  const auto path_of = [&](const Texts& parts) {
    std::string path;
    for (auto count = 1 + random() % 3; count > 0; --count) path += "/" + pick(parts);
    return path;
  };
  for (int round = 0; round < 150; ++round) {
    Texts allow;
    Texts deny;
    for (int i = 0; i < 24; ++i) {
      (i < 20 ? allow : deny)
          .push_back(pick({"", "GET ", "PUT "}) + pick({"a.test", "*.test", "*.a.test"}) +
                     pick({"", ":443", ":8443"}) +
                     path_of({"a", "b", "a-b", "*", "**", "a*", "*-b"}));
    }
    const NetworkSettings given = settings(allow, deny);
    const NetworkPolicy policy(given);
    for (int i = 0; i < 40; ++i) {
      const Host host = *Host::parse(pick({"a.test", "b.test", "b.a.test"}));
      const std::string method = pick({"GET", "PUT"});
      const std::string path = path_of({"a", "b", "ab", "a-b"});
      const std::uint16_t port = random() % 2 == 0 ? 443 : 8443;
      const auto any = [&](const std::vector<Rule>& rules, std::uint16_t default_port) {
        return std::ranges::any_of(rules, [&](const Rule& rule) {
          return rule.covers(host) && rule.port.value_or(default_port) == port &&
                 (rule.methods.empty() || rule.methods[0] == method) &&
                 (rule.path.empty() || Glob(rule.path).matches(path));
        });
      };
      REQUIRE(policy.evaluate({https, host, port, method, path}).allowed ==
              (any(given.allow, 443) && !any(given.deny, port)));
    }
  }
}

}  // namespace
}  // namespace devbox::config
