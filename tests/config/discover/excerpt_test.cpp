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
      sections, "*.index-url *.extra-index-url");
  CHECK(excerpt.text ==
        "[global]\nIndex_URL = https://example.com/simple\n"
        "extra-index-url: https://one.example.com https://two.example.com\n");
  CHECK(excerpt.urls.size() == 3);
}

TEST_CASE("TOML keeps its arrays, and its tables lose all but their URL") {
  const auto excerpt = Excerpt::of(R"(extra = [
  "https://u:p@example.com",
]
[[index]]
url = "https://one.example.com"
token = "secret"
[[index]]
url = "https://two.example.com"
[install.scopes]
"@team" = { token = "secret", url = "https://team.example.com/" }
other = { token = "secret" }
)",
                                   sections, "extra index.url install.scopes.*");
  CHECK(excerpt.text == R"(extra = [ "https://example.com", ]
[[index]]
url = "https://one.example.com"
[[index]]
url = "https://two.example.com"
[install.scopes]
"@team" = "https://team.example.com/"
)");
}

TEST_CASE("YAML and yarn's own format keep their nesting") {
  const auto excerpt = Excerpt::of(R"(npmAuthToken: secret
npmScopes:
  private:
    npmAuthToken: secret
  team:
    npmAuthToken: secret
    npmRegistryServer: "https://team.example.com"
"@old:registry" "https://old.example.com"
)",
                                   indented, "npmscopes.*.npmregistryserver @*:registry");
  CHECK(excerpt.text == R"(npmScopes:
  team:
    npmRegistryServer: "https://team.example.com"
"@old:registry" "https://old.example.com"
)");
}
