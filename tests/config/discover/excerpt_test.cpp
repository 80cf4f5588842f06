#include "config/discover/excerpt.hpp"

#include <doctest/doctest.h>

using devbox::config::Excerpt;
using enum Excerpt::Syntax;

TEST_CASE("URLs lose their credentials and keep their place") {
  const std::pair<const char*, const char*> cases[] = {
      {"https://me:pw@example.com/simple", "https://example.com/simple"},
      {"https://token@example.com", "https://example.com"},
      {"https://me@corp:p,w|d/x@example.com/", "https://example.com/"},
      {"https://me:p/@w@example.com/", "https://example.com/"},
      {"https://example.com/@scope/", "https://example.com/@scope/"},
      {"https://example.com/index?token=1", "https://example.com/index"},
      {"https://example.com/AbCdEfGh12345678/team/", "https://example.com/token-withheld/team/"},
      {"https://example.com/pypi-virtual-production/",
       "https://example.com/pypi-virtual-production/"},
      {"https://a:b@example.com,https://c:d@example.org|direct",
       "https://example.com,https://example.org|direct"},
      {R"(["sparse+https://a:b@example.com/", 'http://c@example.org'])",
       R"(["sparse+https://example.com/", 'http://example.org'])"},
      {"ssh://git@example.com/index", "ssh://git@example.com/index"},
      {"ssh://git:pw@example.com/index", "ssh://example.com/index"},
      {"https://me:p'w@example.com/", "https://example.com/"},
      {"no url", "no url"},
  };
  for (const auto& each : cases) CHECK(Excerpt::of_value(each.first).text == each.second);
  CHECK(Excerpt::of_value("sparse+https://a@example.com/i/,off").urls ==
        std::vector<std::string>{"https://example.com/i/"});
}

TEST_CASE("only the named settings of an INI file are kept") {
  const auto excerpt = Excerpt::of(
      "\xef\xbb\xbf[global]\r\nIndex_URL = https://a:b@example.com/simple # pw\r\n"
      "extra-index-url:\n    https://one.example.com\n    https://t=1@two.example.com\n"
      "password = secret\n[other]\nkey = secret\n",
      ini, "*.index-url *.extra-index-url");
  CHECK(excerpt.text ==
        "[global]\nIndex_URL = https://example.com/simple\n"
        "extra-index-url: https://one.example.com https://two.example.com\n");
  CHECK(excerpt.urls.size() == 3);
}

TEST_CASE("TOML keeps the named values, however they are spelled") {
  const auto excerpt =
      Excerpt::of(R"(extra = [
  "https://u:p@example.com", { token = "secret" },
]
notes = """
extra = "secret"
"""
install.scopes.dotted.url = "https:\u002F/u:secret\u0040dotted.example.com"
[[index]]
url = "https://one.example.com"
token = "secret"
[[index]]
url = "https://two.example.com"
[install.scopes.table]
token = "secret"
[more]
"@a.b/c" = {
  token = "https://secret.example.com", url = "https://team.example.com/",
}
)",
                  toml, "extra index.url install.scopes.* install.scopes.*.url more.*.url");
  CHECK(excerpt.text == R"(extra = [ "https://example.com" ]

[install.scopes.dotted]
url = "https://dotted.example.com"

[more."@a.b/c"]
url = "https://team.example.com/"

[[index]]
url = "https://one.example.com"

[[index]]
url = "https://two.example.com"
)");
  CHECK(excerpt.urls.size() == 5);
}

TEST_CASE("YAML keeps the named values, however they are spelled") {
  const auto excerpt = Excerpt::of(R"(npmAuthToken: secret
server: &server >-
  https://u:secret@team.example.com
npmScopes: &loop
  again: *loop
  private:
    npmAuthToken: |
      npmRegistryServer: secret
  team: {npmAuthToken: secret, npmRegistryServer: *server}
enableScripts: false
)",
                                   yaml, "npmscopes.*.npmregistryserver enablescripts");
  CHECK(excerpt.text == R"(npmScopes:
  team:
    npmRegistryServer: https://team.example.com
enableScripts: false
)");
}

TEST_CASE("settings with a mistake stay unreadable, and are not quoted") {
  for (const auto syntax : {toml, yaml}) {
    const auto excerpt = Excerpt::of("\n] = secret\n", syntax, "*");
    CHECK(excerpt.mistaken_line == 2);
    CHECK(excerpt.text.find("secret") == std::string::npos);
    CHECK(Excerpt::of(excerpt.text, syntax, "*").mistaken_line == 1);
    CHECK(Excerpt::of("", syntax, "*").text.empty());
  }
}

TEST_CASE("switches and numbers need no pattern, but a PIN is no number") {
  const auto excerpt = Excerpt::of(
      "block-new-thing=true\nmax-age=7\nignore-scripts\nvendor-pin=123456\nword=secret\n"
      "global=true\n//a.example.com/:_authToken=secret\n//b.example.com/:_authToken=${T?}\n",
      ini, "+ !global =*:_authToken");
  CHECK(excerpt.text ==
        "block-new-thing=true\nmax-age=7\nignore-scripts=true\n"
        "//a.example.com/:_authToken=devbox-keeps-the-real-one-outside\n"
        "//b.example.com/:_authToken=${T}\n");
}

TEST_CASE("aliases cannot make a YAML file endless") {
  const auto excerpt = Excerpt::of("&a {b: *a, c: *a, d: *a, e: *a, f: *a, g: *a}", yaml, "+");
  CHECK(excerpt.mistaken_line == 1);
}

TEST_CASE("XML keeps the named elements, and a mistake stays one") {
  const auto excerpt =
      Excerpt::of("<a x='secret'><!-- secret --><b>1 &lt; 2</b><c>secret</c></a>", xml, "a.b");
  CHECK(excerpt.text.ends_with("<a>\n  <b>1 &lt; 2</b>\n</a>\n"));
  CHECK(Excerpt::of("\n<a><b>secret", xml, "*.*").mistaken_line == 2);
}

TEST_CASE("a Gradle script loses its credentials, however they are set") {
  const auto excerpt = Excerpt::of(R"(/* secret */ def word = "secret"
maven { url "https://me:secret@example.com/m2" // secret
  credentials { username 'me'; password = word } }
maven("https://example.org") { credentials(HttpHeaderCredentials) { value = "secret" } }
buildCache { remote { credentials { password = System.getenv("CACHE") ?: 'secret' } } }
)",
                                   gradle, "");
  CHECK(excerpt.text.find("secret") == std::string::npos);
  CHECK(excerpt.text.find("getenv(\"CACHE\")") != std::string::npos);
  CHECK(excerpt.urls == std::vector<std::string>{"https://example.com/m2", "https://example.org"});
}

TEST_CASE("only the named lines of Yarn 1 are kept") {
  const auto excerpt = Excerpt::of(R"("//old.example.com/:_authToken" "secret"
"@old:registry" "https://u:secret@old.example.com"
ignore-scripts: true
)",
                                   yarn, "@*:registry ignore-scripts");
  CHECK(excerpt.text == "\"@old:registry\" \"https://old.example.com\"\nignore-scripts: true\n");
}
