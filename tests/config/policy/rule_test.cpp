#include "config/policy/rule.hpp"

#include <doctest/doctest.h>

#include <random>

#include "config/glob.hpp"
#include "sys/error.hpp"

namespace devbox::config {
namespace {

/// The definition of a glob, in exponential time.
bool matches_by_definition(std::string_view pattern, std::string_view text) {
  if (pattern.empty()) return text.empty();
  const std::size_t after = std::min(pattern.find_first_not_of('*', 1), pattern.size());
  const std::string_view rest = pattern.substr(after);
  if (pattern.starts_with("/**") && (rest.empty() || rest[0] == '/') &&
      matches_by_definition(rest, text)) {
    return true;
  }
  if (pattern[0] != '*') {
    return text.starts_with(pattern[0]) && matches_by_definition(pattern.substr(1), text.substr(1));
  }
  return matches_by_definition(rest, text) || (!text.empty() && (after > 1 || text[0] != '/') &&
                                               matches_by_definition(pattern, text.substr(1)));
}

std::string random_text(std::mt19937& random, std::string_view alphabet) {
  std::string text(random() % 9, ' ');
  for (char& c : text) c = alphabet[random() % alphabet.size()];
  return text;
}

TEST_CASE("a rule is read as people type it") {
  const std::pair<const char*, const char*> cases[] = {
      {" Example.COM. ", "example.com"},
      {"get, head  docs.example.com/guide/**", "GET,HEAD docs.example.com/guide/**"},
      {"*.example.org:8443", "*.example.org:8443"},
      {"HTTPS://example.com/", "https://example.com"},
      {"https://example.com/a%20b/%7Eme?token=1#top", "https://example.com/a%20b/~me"},
      {"example.com/u/http://x", "example.com/u/http://x"},
      {"wss://example.com/**", "https://example.com"},
      {"tcp://[2001:db8::1]:22", "tcp://[2001:db8::1]:22"},
      {"2001:db8::1", "[2001:db8::1]"},
      {"udp://192.0.2.1:123", "udp://192.0.2.1:123"}};
  for (const auto& entry : cases) {
    CHECK(Rule::parse(entry.first).canonical() == entry.second);
    CHECK(Rule::parse(entry.second).canonical() == entry.second);
  }
  CHECK(Rule::parse("https://example.com/a?token=1").text == "https://example.com/a");
}

TEST_CASE("a rule that could mean something else is refused") {
  for (const char* text : {"",
                           "*",
                           "*example.com",
                           "a.*.com",
                           "*.192.0.2.1",
                           "a.com b.com",
                           "a.com,b.com",
                           "PSOT a.com",
                           "a.com:99999",
                           "10.0.0.0/8",
                           "ftp://a.com",
                           "git@a.com:x/y",
                           "https://u:p@a.com",
                           "tcp://a.com:22/x",
                           "GET tcp://a.com:22",
                           "udp://a.com:53",
                           "a.com/x/../y",
                           "a.com/%2e%2e/y",
                           "127.1",
                           "/path"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(Rule::parse(text), sys::Error);
  }
  CHECK_THROWS_AS(Rule::parse("a.com/" + std::string(1024, 'x')), sys::Error);
}

TEST_CASE("a wildcard covers subdomains alone") {
  const Rule rule = Rule::parse("*.example.org");
  CHECK(rule.covers(*Host::parse("a.b.example.org")));
  CHECK_FALSE(rule.covers(*Host::parse("example.org")));
  CHECK_FALSE(rule.covers(*Host::parse("badexample.org")));
}

TEST_CASE("a glob matches as its definition says") {
  std::mt19937 random(1);
  for (int round = 0; round < 30'000; ++round) {
    const std::string pattern = random_text(random, "ab//**");
    const std::string text = random_text(random, "ab/");
    CAPTURE(pattern);
    CAPTURE(text);
    REQUIRE(Glob(pattern).matches(text) == matches_by_definition(pattern, text));
  }
}

TEST_CASE("a glob that would make a backtracking matcher hang ends") {
  std::string pattern;
  for (int i = 0; i < 20; ++i) pattern += "**a*a";
  CHECK_FALSE(Glob(pattern + "b").matches(std::string(4000, 'a')));
}

}  // namespace
}  // namespace devbox::config
