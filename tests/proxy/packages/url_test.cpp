#include "proxy/packages/url.hpp"

#include <doctest/doctest.h>

#include <array>

using namespace devbox;
using namespace devbox::proxy::packages;

namespace {

std::string identity(std::string_view target, std::uint16_t port = 443) {
  static const std::array registries{
      config::Registry::parse("npm:https://a.test/npm/"),
      config::Registry::parse("npm:https://a.test/npm/inner"),
      config::Registry::parse("pypi:https://a.test/py/simple"),
      config::Registry::parse("crates:sparse+https://a.test/rs/index")};
  const Identity found = identify(registries, *config::Host::parse("a.test"), port, target);
  if (!found.url) return found.ambiguous ? "ambiguous" : "";
  constexpr std::array kinds{"index ", "tag ", "file ", "other "};
  return kinds.at(static_cast<std::size_t>(found.url->kind)) + found.url->package.text();
}

}  // namespace

TEST_CASE("a URL names its package") {
  const std::pair<const char*, const char*> cases[] = {
      {"/npm/left-pad?x", "index npm:left-pad"},
      {"/npm/@a%2Fb", "index npm:@a/b"},
      {"/npm/@a/b/-/b-1.0.0-rc.1.tgz", "file npm:@a/b@1.0.0-rc.1"},
      {"/npm/@a/b/-/@a/b-1.0.0.tgz", "file npm:@a/b@1.0.0"},
      {"/npm/download/@a/b/1.0.0/0f", "file npm:@a/b@1.0.0"},
      {"/npm/inner/b/-/b-1.0.0.tgz", "file npm:b@1.0.0"},
      {"/npm/b/latest", "tag npm:b"},
      {"/npm/-/package/b/dist-tags", "other npm:b"},
      {"/npm/-/npm/v1/security/audits", ""},
      {"/npm/a/../b", "ambiguous"},
      {"/py/simple/Zope._Interface/", "index pypi:zope-interface"},
      {"/py/packages/0f/a_b-1.0+cpu-1-py3-none-any.whl", "file pypi:a-b@1.0+cpu"},
      {"/py/packages/py-3to2-1.1.tar.gz", "file pypi:py-3to2@1.1"},
      {"/py/packages/a-1.0-py3-none-any.whl.metadata", "other pypi:a"},
      {"/py/pypi/a/1.0/json", "other pypi:a"},
      {"/rs/index/se/rd/Serde_json", "index crates:serde_json"},
      {"/rs/index/1/a", "index crates:a"},
      {"/rs/index/config.json", ""},
      {"/rs/api/v1/crates/a-b/1.0.0%2Bc/download", "file crates:a-b@1.0.0+c"},
      {"/rs/crates/sha-1/sha-1-0.1.0-rc-2.crate", "file crates:sha-1@0.1.0-rc-2"},
      {"/elsewhere/a-1.0.tar.gz", ""}};
  for (const auto& each : cases) CHECK(identity(each.first) == each.second);
  CHECK(identity("/npm/b", 80) == "index npm:b");
  CHECK(identity("/npm/b", 8443).empty());
}
