#include "config/discover/public_registries.hpp"

#include <map>

#include "config/data/profiles.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Text = std::string_view;

const std::map<Text, Text>& families_by_host() {
  static const auto families = [] {
    std::map<Text, Text> found;
    for (const Json& family : package_manager_table("registries").items) {
      for (const Json& registry : family.items) {
        for (const Text url : sys::split(registry.text, ' '))
          found[sys::split(url, '/')[2]] = family.name;
      }
    }
    return found;
  }();
  return families;
}

}  // namespace

std::vector<std::string> public_registries(Text family) {
  std::vector<std::string> registries;
  for (const Json& registry : package_manager_table("registries").find(family)->items)
    registries.push_back(registry.text);
  return registries;
}

std::vector<std::string> public_hosts(Text family) {
  std::vector<std::string> hosts;
  for (const auto& [host, its_family] : families_by_host()) {
    if (its_family == family) hosts.emplace_back(host);
  }
  if (const Json* other = package_manager_table("other_hosts").find(family))
    hosts.push_back(other->text);
  return hosts;
}

Text public_family_of(Text host) {
  const auto found = families_by_host().find(host);
  return found != families_by_host().end() ? found->second : "";
}

}  // namespace devbox::config
