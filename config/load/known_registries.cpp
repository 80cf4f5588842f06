#include "config/load/known_registries.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "config/discover/package_settings.hpp"
#include "config/discover/public_registries.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

constexpr std::array ecosystems{Ecosystem::npm, Ecosystem::pypi, Ecosystem::crates};

/// Each request is compared with each registry.
constexpr std::size_t most_project_registries = 64;

/// With escapes or doubled slashes, any path may.
bool may_lie_below(const BaseUrl& inner, const BaseUrl& outer) {
  if (!inner.is_at(outer.host, outer.port) || inner.path == outer.path) return false;
  const std::string both = inner.path + ' ' + outer.path;
  return both.find('%') != both.npos || both.find("//") != both.npos ||
         sys::lowercase(inner.path).starts_with(sys::lowercase(outer.path) + '/');
}

/// The innermost registry names a URL's package and gives its date, and of two equal ones the
/// first.
bool may_hide(const Registry& added, const Registry& known) {
  return std::ranges::any_of(std::array{&added.index, &added.files}, [&](const BaseUrl* inner) {
    return may_lie_below(*inner, known.index) || may_lie_below(*inner, known.files);
  });
}

std::vector<std::string> add_project_registries(std::vector<Registry>& all,
                                                const Locations& locations) {
  const std::vector<Registry> known = all;
  std::vector<std::string> notes;
  for (const Ecosystem ecosystem : ecosystems) {
    std::vector<std::string> urls = project_registries(name(ecosystem), locations);
    urls.resize(std::min(urls.size(), most_project_registries));
    for (const std::string& url : urls) {
      const auto registry = Registry::at(ecosystem, url);
      const auto is_it = [&](const Registry& other) {
        return other.ecosystem == ecosystem && other.index.path == registry->index.path &&
               other.index.is_at(registry->index.host, registry->index.port);
      };
      if (!registry || std::ranges::any_of(all, is_it)) continue;
      if (std::ranges::none_of(known,
                               [&](const Registry& each) { return may_hide(*registry, each); })) {
        all.push_back(*registry);
      } else {
        notes.push_back(fmt::format(
            R"(the project names a registry within another one. To have its packages checked, )"
            R"(add "{}:{}" to packages.registries)",
            name(ecosystem), url));
      }
    }
  }
  return notes;
}

}  // namespace

// Whether a run may reach a mirror can change while it is live, so all are listed.
std::vector<std::string> add_known_registries(PackagePolicy& packages, const Locations& locations) {
  std::vector<Registry> all;
  const auto add = [&](const std::optional<Registry>& registry) {
    if (registry && std::ranges::count(all, *registry) == 0) all.push_back(*registry);
  };
  for (const Ecosystem ecosystem : ecosystems) {
    for (const std::string& urls : public_registries(name(ecosystem)))
      add(Registry::parse(fmt::format("{}:{}", name(ecosystem), urls)));
  }
  for (const Ecosystem ecosystem : ecosystems) {
    for (const PackageSource& source : own_package_sources(name(ecosystem), locations)) {
      for (const Excerpt::Setting& setting : source.excerpt.settings) {
        if (!source.is_users || setting.use_of_urls() != Excerpt::Setting::Use::registry) continue;
        for (const std::string& url : Excerpt::of_value(setting.value).urls)
          add(Registry::at(ecosystem, url));
      }
    }
  }
  for (const Registry& registry : packages.registries) add(registry);
  packages.registries = std::move(all);
  if (!packages.restricts()) return {};
  return add_project_registries(packages.registries, locations);
}

}  // namespace devbox::config
