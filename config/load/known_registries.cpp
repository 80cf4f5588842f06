#include "config/load/known_registries.hpp"

#include <algorithm>
#include <array>

#include "config/discover/package_settings.hpp"

namespace devbox::config {
namespace {

constexpr std::array public_registries{
    "npm:https://registry.npmjs.org",
    "npm:https://registry.npmjs.com",
    "npm:https://registry.yarnpkg.com",
    "pypi:https://pypi.org/simple",
    "pypi:https://pypi.org/simple https://files.pythonhosted.org",
    "crates:https://index.crates.io https://static.crates.io",
    "crates:https://index.crates.io https://crates.io"};

}  // namespace

// Whether a run may reach a mirror can change while it is live, so all are listed.
void add_known_registries(PackagePolicy& packages, const Locations& locations) {
  std::vector<Registry> all;
  const auto add = [&](const std::optional<Registry>& registry) {
    if (registry && std::ranges::count(all, *registry) == 0) all.push_back(*registry);
  };
  for (const char* text : public_registries) add(Registry::parse(text));
  for (const Ecosystem ecosystem : {Ecosystem::npm, Ecosystem::pypi, Ecosystem::crates}) {
    for (const PackageSource& source : own_package_sources(name(ecosystem), locations)) {
      if (!source.is_users) continue;
      for (const std::string& url : source.excerpt.urls) add(Registry::at(ecosystem, url));
    }
  }
  for (const Registry& registry : packages.registries) add(registry);
  packages.registries = std::move(all);
}

}  // namespace devbox::config
