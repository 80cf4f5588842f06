#include "audit/review/suggestions.hpp"

#include <doctest/doctest.h>

#include <random>

#include "config/policy/network_settings.hpp"

namespace devbox::audit {
namespace {

using Requests = std::vector<std::pair<std::string, std::string>>;

config::Access access_of(const Requests::value_type& request) {
  static const config::Host host = *config::Host::parse("a.test");
  return {config::Protocol::https, host, 443, request.first, request.second};
}

std::vector<std::string> rules_for(const Requests& requests) {
  Suggestions suggestions({});
  for (const auto& request : requests) suggestions.add(access_of(request), 1);
  std::vector<std::string> rules;
  for (const auto& [rule, count] : suggestions.rules()) rules.push_back(rule);
  return rules;
}

}  // namespace

TEST_CASE("suggestions keep to the methods and paths that were used, ids aside") {
  using Rules = std::vector<std::string>;
  CHECK(rules_for({{"GET", "/a.txt?x="}}) == Rules{"GET,HEAD https://a.test/a.txt"});
  CHECK(rules_for({{"GET", "/d/1/x"}, {"GET", "/d/12/x"}, {"PUT", "/d/1"}}) ==
        Rules{"GET,HEAD https://a.test/d/*/x", "PUT https://a.test/d/*"});
  CHECK(rules_for({{"POST", "/bot123456:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw/sendMessage"}}) ==
        Rules{"POST https://a.test/*/sendMessage"});
  CHECK(rules_for({{"POST", "/"}}) == Rules{"POST https://a.test/*"});
  CHECK(rules_for({{"POST", "/a/../b"}, {"BREW", "/"}}).empty());
  Requests many;
  for (char name = 'a'; name <= 'z'; ++name)
    many.emplace_back("GET", std::string("/d/") + name + "/x");
  CHECK(rules_for(many) == Rules{"GET,HEAD https://a.test/d/*/x"});
}

TEST_CASE("a token in a path is left out, whatever its alphabet, and a long name stays") {
  const auto stays = [](const std::string& segment) {
    return rules_for({{"POST", "/hook/" + segment}}).at(0).ends_with(segment);
  };
  for (const char* name :
       {"subscriptions", "batchGetDocuments", "chat.postMessage", "oauth2callback", "v1beta1",
        "internationalization", "deserialization", "rolloutstrategies", "git-upload-pack"}) {
    CHECK_MESSAGE(stays(name), name);
  }
  const std::string small = "abcdefghijklmnopqrstuvwxyz";
  const std::string capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::mt19937 random(5);
  for (const std::string& alphabet : {small, small + "234567", small + capitals}) {
    int kept = 0;
    for (int round = 0; round < 1000; ++round) {
      std::string token(24, ' ');
      for (char& c : token) c = alphabet[random() % alphabet.size()];
      if (stays(token)) ++kept;
    }
    CHECK_MESSAGE(kept < 50, alphabet);
  }
}

TEST_CASE("suggested rules allow every request that they come from, and no other method") {
  const std::vector<std::string> parts{"/a",     "/ab", "/",   "/*", "/%41",
                                       "/a%2fb", "/17", "/;x", "/A"};
  std::mt19937 random(3);
  for (int round = 0; round < 300; ++round) {
    Requests requests(1 + random() % 40);
    std::string shown;
    for (auto& [method, path] : requests) {
      method = random() % 2 == 0 ? "GET" : "POST";
      for (auto depth = 1 + random() % 3; depth > 0; --depth)
        path += parts[random() % parts.size()];
      shown.append(method).append(path).append(" ");
    }
    config::NetworkSettings settings{.mode = config::Mode::allow};
    for (const auto& rule : rules_for(requests))
      settings.allow.push_back(config::Rule::parse(rule));
    const config::NetworkPolicy policy(settings);
    CAPTURE(shown);
    for (const auto& request : requests) CHECK(policy.evaluate(access_of(request)).allowed);
    CHECK_FALSE(policy.evaluate(access_of({"DELETE", requests[0].second})).allowed);
  }
}

}  // namespace devbox::audit
