#include "config/discover/registry_logins.hpp"

#include <doctest/doctest.h>

#include "tests/scratch.hpp"

namespace {

using namespace devbox;
using Strings = std::vector<std::string>;

struct Home {
  /// Each as "URL USER VALUE".
  Strings logins(const config::NetworkSettings& network = {.mode = config::Mode::all}) {
    scratch.write("project/file", "");
    const auto locations = config::Locations::at(scratch.path(), scratch.path() / "project");
    const auto sources = config::read_package_sources(locations, {}, {&locations.project, 1});
    for (const auto& source : sources) copied += source.excerpt.text;
    Strings found;
    for (const auto& login : config::find_registry_logins(sources, "", {}, network, "", setup)) {
      if (login.source.starts_with('~'))
        found.push_back(login.url + ' ' + login.user + ' ' + login.value);
    }
    return found;
  }

  tests::Scratch scratch;
  config::UserSetup setup;
  std::string copied;
};

}  // namespace

TEST_CASE("a Gradle password goes to the repository of its own block") {
  Home home;
  home.scratch.write(".gradle/gradle.properties", "corpUsername=you\ncorpPassword=second\n");
  home.scratch.write(".gradle/init.gradle.kts", R"(
    maven("https://a.example.com/m2") { credentials { username = "me"; password = "first" } }
    maven { url = uri("https://open.example.com") }
    buildCache { remote { credentials { username = "me"; password = "cache" } } }
    maven {
      credentials(PasswordCredentials::class)
      name = "corp"
      setUrl("https://b.example.com")
    })");
  CHECK(home.logins() ==
        Strings{"https://a.example.com/m2 me first", "https://b.example.com you second"});
}

TEST_CASE("only the logins of registries in reach are found") {
  Home home;
  home.scratch.write(".npmrc",
                     "//example.com/npm/:_authToken=one\n//example.com/other/:_authToken=two\n");
  const auto rule = config::Rule::parse("GET example.com/npm/@team/**");
  CHECK(home.logins({.mode = config::Mode::allow, .allow = {rule}}) ==
        Strings{"https://example.com/npm  one"});
  CHECK(home.logins({.mode = config::Mode::loopback, .allow = {rule}}).empty());
}

TEST_CASE("a token in a setting's name or among flags is not copied") {
  Home home;
  home.scratch.write(".npmrc", "//example.com/Zq7Lm2XwRt5Yb8Nc4Vd1/:always-auth=true\n");
  home.scratch.write(".cargo/config.toml",
                     "alias.b = 'build'\nalias.p = 'publish --token Zq7Lm2XwRt5Yb8Nc4Vd1'");
  home.logins();
  CHECK(home.copied.find("Zq7") == std::string::npos);
  CHECK(home.copied.find("build") != std::string::npos);
}

TEST_CASE("settings that a sandbox can write name no login") {
  Home home;
  home.scratch.write("project/npmrc", "//example.com/:_authToken=one\n");
  std::filesystem::create_symlink("project/npmrc", home.scratch.path() / ".npmrc");
  CHECK(home.logins().empty());
}
