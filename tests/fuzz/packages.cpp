// A request's target, then an index. What a URL stands for is plain text that leads back to the
// same package. A filtered index lists only what is old enough, and is JSON if it was.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>

#include "proxy/packages/age_rule.hpp"
#include "proxy/packages/url.hpp"
#include "sys/text.hpp"
#include "tests/fuzz/target.hpp"

namespace devbox::fuzz {
namespace {

using namespace proxy::packages;
using config::Ecosystem;

void examine_target(const config::Registry& registry, std::string_view target) {
  const auto identity_of = [&](std::string_view text) {
    return identify({&registry, 1}, registry.index.host, 443, text);
  };
  const auto url = identity_of(target).url;
  if (!url) return;
  const std::string text = url->package.text();
  require(sys::printable(text) == text && text.find(' ') == std::string::npos);
  const auto index = identity_of(index_path(registry, url->package.name)).url;
  require(!index || index->package.name == url->package.name);
}

void examine_index(Ecosystem ecosystem, std::string_view text) {
  const config::PackagePolicy policy{.min_age = std::chrono::hours(48)};
  const config::Package package{ecosystem, "a"};
  const AgeRule rule(policy, package, *parse_date("2026-01-01T00:00:00Z"));
  const auto index = Index::read(package, text);
  if (!index) return;
  const Dates dates = index->dates();
  const auto result = rule.filter(*index, dates);
  const auto* filtered = std::get_if<FilteredIndex>(&result);
  if (filtered == nullptr) return;
  std::string after;
  for (const std::string_view piece : filtered->pieces) after += piece;
  require(!filtered->withheld.empty() || after == text);

  if (ecosystem == Ecosystem::crates || !nlohmann::json::accept(text)) return;
  const auto json = nlohmann::json::parse(after, nullptr, false);
  if (ecosystem != Ecosystem::npm)
    return require(!json.is_discarded() || !index->lists[0].has_commas);
  require(!json.is_discarded());
  for (const auto& version : json.at("versions").items()) {
    // Of the rest, no download is named.
    const std::string& name = version.key();
    if (name.size() > 256 || sys::printable(name) != name) continue;
    require(dates.of(name) && *dates.of(name) <= rule.cutoff());
  }
}

}  // namespace

void examine(std::string_view input) {
  static const std::array registries{config::Registry::parse("npm:https://a.test"),
                                     config::Registry::parse("pypi:https://a.test/simple"),
                                     config::Registry::parse("crates:https://a.test/index")};
  const std::string_view target = take_line(input);
  parse_http_date(target);
  for (const config::Registry& registry : registries) {
    examine_target(registry, target);
    examine_index(registry.ecosystem, input);
  }
}

}  // namespace devbox::fuzz
