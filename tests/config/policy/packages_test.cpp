#include "config/policy/packages.hpp"

#include <doctest/doctest.h>

#include "sys/error.hpp"

namespace devbox::config {
namespace {

bool matches(std::string_view pattern, const Package& package) {
  return PackagePattern::parse(pattern).matches(package);
}

TEST_CASE("a pattern matches a package in each spelling that its registry takes") {
  CHECK(matches(" PyPI: Zope.Interface ", {Ecosystem::pypi, "zope__interface", "1"}));
  CHECK(matches("crates:serde-json", {Ecosystem::crates, "Serde_json"}));
  CHECK(matches("npm:*", {Ecosystem::npm, "@a/b"}));
  CHECK(matches("npm:@a/*@1.*", {Ecosystem::npm, "@A/b", "1.2.0"}));
  CHECK(!matches("npm:@a/*@1.*", {Ecosystem::npm, "@a/b"}));
  CHECK(!matches("npm:left-pad", {Ecosystem::npm, "left_pad"}));
  CHECK(!matches("npm:a", {Ecosystem::pypi, "a"}));
}

TEST_CASE("what could match no package is an error") {
  for (const char* text : {"a", "gem:a", "npm:", "npm:@a", "npm:@a/", "pypi:a==1", "npm:a@^1"})
    CHECK_THROWS_AS(PackagePattern::parse(text), sys::Error);
  CHECK_THROWS_AS(Registry::parse("npm:https://me:pw@a.test"), sys::Error);
}

}  // namespace
}  // namespace devbox::config
