#include <fmt/core.h>

#include "config/schema/key.hpp"
#include "sys/duration.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

std::optional<Rule> read_limited_hosts(const Value& value) {
  if (sys::trim(value.name) == "*") return std::nullopt;
  const Json name{
      .kind = Json::Kind::string, .text = std::string(value.name), .begin = value.json.name_begin};
  const Value key{name, value.layer, value.key, value.name};
  Rule rule = types::read_rule(key);
  if (rule.scheme != Rule::Scheme::any || !rule.methods.empty() ||
      (!rule.path.empty() && rule.path != "/" && rule.path != "/**") ||
      sys::trim(value.name).find(' ') != std::string::npos) {
    key.fail("a budget is for whole hosts", "write HOST, *.HOST, HOST:PORT or *");
  }
  return rule;
}

void add_sent_limit(Draft& draft, const Value& value) {
  std::optional<Rule> hosts = read_limited_hosts(value);
  // For the other limits zero means none.
  if (value.size() == 0)
    value.fail("a budget of 0 allows nothing", R"(remove it, or use "network.deny")");
  draft.sent_limits.push_back(
      {std::move(hosts), value.size(), std::string(sys::trim(value.name)), value.source()});
}

/// Only the user's own config may lower it, for one project or tool.
void set_min_age(Draft& draft, const Value& value) {
  const std::string text =
      value.json.kind == Json::Kind::number ? value.json.text : sys::lowercase(value.word());
  const auto age = text == "0" ? std::chrono::seconds(0) : sys::parse_duration(text);
  if (!age) {
    value.fail(fmt::format("\"{}\" is not a length of time", text),
               R"(give it a unit, as in "48h" or "7d")");
  }
  if (value.layer.origin != Origin::user && *age <= draft.packages.min_age) return;
  draft.packages.min_age = *age;
  draft.packages.min_age_text = fmt::format("{} ({})", text, value.source());
}

template <typename Parsed>
Parsed read_entry(const Value& value) {
  const std::string text = value.word();
  try {
    return Parsed::parse(text);
  } catch (const sys::Error& error) {
    value.fail(fmt::format("bad entry in \"{}\": {}", value.key, error.what()), error.remedy());
  }
}

PackagePattern read_pattern(const Value& value) {
  auto pattern = read_entry<PackagePattern>(value);
  pattern.source = value.source();
  return pattern;
}

/// A version has more spellings than devbox could compare.
PackagePattern read_denied(const Value& value) {
  PackagePattern pattern = read_pattern(value);
  if (pattern.version) value.fail("a package is denied by its name", "leave out the version");
  return pattern;
}

}  // namespace

std::vector<Key> traffic_keys() {
  return {
      {"limits.sent.*",
       Who::anyone,
       {.schema = types::size.schema, .apply = add_sent_limit, .strictest = true},
       "The most that a run may send to these hosts together, such as \"10M\"."},
      {"packages.min_age",
       Who::anyone,
       {.schema = R"({"oneOf": [{"type": "string"}, {"const": 0}]})",
        .apply = set_min_age,
        .strictest = true},
       "Keep out versions of packages that are younger than this, such as \"48h\"."},
      {"packages.allow_new", Who::trusted,
       added(DEVBOX_FIELD(packages.allow_new), Type{types::string_schema, read_pattern}),
       "Packages that may be of any age, such as \"npm:@acme/*\"."},
      {"packages.deny", Who::anyone,
       added(DEVBOX_FIELD(packages.deny), Type{types::string_schema, read_denied}),
       "Packages that may not be fetched, such as \"pypi:reqests\"."},
      {"packages.cache_size", Who::user, replaced(DEVBOX_FIELD(packages.cache_bytes), types::size),
       "The size of the cache of public packages that your projects share. 0 turns it off."},
      {"packages.registries",
       Who::trusted,
       added(DEVBOX_FIELD(packages.registries), Type{types::string_schema, read_entry<Registry>}),
       "Registries that your own settings do not name, such as \"npm:https://npm.example.com\".",
       {},
       "*"},
  };
}

}  // namespace devbox::config
