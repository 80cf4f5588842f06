#include "workspace/git/config.hpp"

#include <doctest/doctest.h>

#include <random>

using namespace devbox::workspace::git;

TEST_CASE("git config is read as git reads it") {
  const auto config = parse_config(
      "\xEF\xBB\xBF; note\r\n[Core] Bare\r\n[remote \"O\\\"x\"]\n url = \"a #b\" c ; d\n"
      "[Branch.Main]merge=one\\\ntwo\\t");
  REQUIRE(config);
  CHECK(*config == Config{{"core", {}, "bare", {}},
                          {"remote", "O\"x", "url", "a #b c"},
                          {"branch", "main", "merge", "onetwo\t"}});
  CHECK(parse_config("[A.B \"C\"]\nd") == Config{{"a", "b.C", "d", {}}});
  CHECK(config->at(1).is_one_of("core.bare remote.*.url"));
  CHECK_FALSE(config->at(1).is_one_of("remote.url remote.* remote.*.fetch"));
}

TEST_CASE("git config that git refuses is refused") {
  using namespace std::string_view_literals;
  for (const auto text : {"key = 1"sv, "[a"sv, "[a]\nb = \"open"sv, "[a]\nb = \\q"sv,
                          "[a]\n1 = 2"sv, "[core \"pager\0\"]\nx = y"sv}) {
    CHECK_FALSE(parse_config(text));
  }
}

TEST_CASE("no value can break out of written git config") {
  std::mt19937 random(1);
  constexpr std::string_view alphabet = "a \t\r\n\"\\#;[]=";
  for (int round = 0; round < 500; ++round) {
    std::string value;
    while (random() % 8 != 0) value += alphabet[random() % alphabet.size()];
    const Config config{{"a", "b\\\"]", "c", value}, {"d", {}, "e", "f"}};
    CHECK(parse_config(write_config(config)) == config);
  }
}
