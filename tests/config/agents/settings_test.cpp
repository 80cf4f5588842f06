#include <doctest/doctest.h>

#include "config/agents/shell_words.hpp"
#include "config/agents/syntax.hpp"
#include "config/tokens.hpp"
#include "sys/error.hpp"

namespace devbox::config {
namespace {

KeySet keys(std::string_view patterns) {
  return {patterns, Locations{.directory = "/p/sub", .project = "/p"}};
}

Json json(std::string text) { return parse_settings("a.json", std::move(text)); }

TEST_CASE("only the wanted members of a state file are parsed") {
  const KeySet only = keys("theme projects/$PROJECT/servers");
  const std::string text =
      "\xef\xbb\xbf"
      R"({"history": ["}\"]", "\\", {"theme": 1}], "n": -1.5, "theme": "dark",
      "projects": {"/q": {"servers": 1}, "\/p": {"cost": 2, "servers": {"a": []}}, "/p/sub": 3}})";
  CHECK(parse_settings("a.json", text, &only).dump() ==
        R"({"theme": "dark", "projects": {"/p": {"servers": {"a": []}}}})");
  for (std::size_t size = 4; size < text.size(); ++size)
    CHECK_THROWS_AS(parse_settings("a.json", text.substr(0, size), &only), sys::Error);
}

TEST_CASE("TOML reads the same after it is written") {
  const Json read = parse_settings("a.toml", R"(
      text = "a\"\n\u007f"
      when = 2027-01-02
      [[hooks.Stop]]
      hooks = [{command = 'x\y', timeout = 1.5}]
      [projects."/a.b"]
      on = true
      [empty])");
  CHECK(read.find("text")->text == "a\"\n\x7f");
  CHECK(parse_settings("a.toml", write_settings("a.toml", read)).dump() == read.dump());
  CHECK_THROWS_WITH(parse_settings("a.toml", "\nkey = secret"), "a.toml:2: this is not TOML");
}

TEST_CASE("the host's changes and its safety settings win, and the sandbox's others last") {
  Json ours = json(R"({"kept": 2, "changed": 2, "removed": 1, "own": {}, "off": true,
                       "rules": {"deny": [], "allow": [2]}, "hooks": 0})");
  merge_changes(ours, json(R"({"kept": 1, "changed": 1, "removed": 1, "rules": {"deny": [1]},
                               "hooks": {"pre": 1}, "lost": 1})"),
                json(R"({"kept": 1, "changed": 3, "rules": {"deny": [1]}, "hooks": {"pre": 1},
                         "lost": 1})"),
                keys("rules/deny hooks/pre off"));
  CHECK(ours.dump() == R"({"kept": 2, "changed": 3, "own": {}, )"
                       R"("rules": {"deny": [1], "allow": [2]}, "hooks": {"pre": 1}, "lost": 1})");
}

TEST_CASE("a command's words leave out where its output goes") {
  CHECK(shell_words(R"(cd "$HOME"/a\ b&&x 'c "d' <in 2>>log|y)") ==
        std::vector<std::string>{"cd", "$HOME/a b", "x", "c \"d", "in", "2", "y"});
}

TEST_CASE("a mention of a token is none") {
  for (const char* text :
       {"grep sk-ant-", "sk-ant-api03-[A-Za-z0-9]+", "Bearer $TOKEN", "no Bearer authentication",
        "/nix/store/0c0a5w3hqzk2v1y7n9b8d4f6g3j5l7m9-jq/bin/jq"}) {
    CHECK_FALSE(setting_holds_token(text));
  }
  for (const char* text : {"sk-ant-oat01-ab_cd", "Bearer abc123def", "https://a:b@c.test",
                           "x --key=Zq8Lm3Vx7Rb2Nc5Kd9Tf4Wg6"}) {
    CHECK(setting_holds_token(text));
    CHECK(code_holds_token(text));
  }
  CHECK_FALSE(code_holds_token("convertToBase64UrlString('ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789')"));
}

}  // namespace
}  // namespace devbox::config
