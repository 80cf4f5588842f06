#include "config/schema/value.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "config/guess.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

constexpr int most_links = 40;  // As in the kernel.

/// Resolves `path` as far as it exists, and keeps the first link met inside `project`.
sys::Path resolve(const sys::Path& path, const sys::Path& project, sys::Path& project_link,
                  int& links) {
  sys::Path real;
  for (const sys::Path& part : path) {
    if (part.empty() || part == ".") continue;
    real = part == ".." ? real.parent_path() : real / part;
    std::error_code not_a_link;
    const sys::Path target = std::filesystem::read_symlink(real, not_a_link);
    if (not_a_link || ++links > most_links) continue;
    if (project_link.empty() && sys::is_within(real, project)) project_link = real;
    real = resolve(real.parent_path() / target, project, project_link, links);
  }
  return real;
}

}  // namespace

std::string Layer::source_of(const Json& json) const {
  return origin == Origin::builtin ? document.name() : document.place(json.begin);
}

void Value::fail(std::string_view cause, std::string remedy) const {
  layer.document.fail(json.begin, cause, std::move(remedy));
}

void Value::expect(Json::Kind kind, std::string_view wanted) const {
  constexpr std::array kinds = {"null",     "true or false", "a number",
                                "a string", "a list",        "an object"};
  if (json.kind == kind) return;
  fail(fmt::format("{} takes {}, not {}", key.empty() ? "the file" : json_string(key), wanted,
                   kinds[static_cast<std::size_t>(json.kind)]),
       kind == Json::Kind::array ? "put the value in square brackets" : "");
}

const std::string& Value::text() const {
  expect(Json::Kind::string, "a string");
  return json.text;
}

std::string Value::word() const {
  const std::string_view word = sys::trim(text());
  if (word.empty()) fail(fmt::format("\"{}\" takes no empty string", key), "remove it");
  return std::string(word);
}

bool Value::boolean() const {
  expect(Json::Kind::boolean, "true or false");
  return json.text == "true";
}

std::uint64_t Value::number(std::uint64_t least, std::uint64_t most) const {
  if (layer.origin != Origin::flags) expect(Json::Kind::number, "a number");
  const auto number = sys::parse_number(sys::trim(json.text));
  if (!number || *number < least || *number > most) {
    fail(fmt::format("\"{}\" takes a whole number from {} to {}, not {}", key, least, most,
                     json.text));
  }
  return *number;
}

std::uint64_t Value::size() const {
  if (json.kind == Json::Kind::number) return number(0, INT64_MAX);
  const std::string size = sys::lowercase(word());
  const std::size_t digits = std::min(size.find_first_not_of("0123456789"), size.size());
  const auto count = sys::parse_number(size.substr(0, digits));
  std::string_view unit = sys::trim(std::string_view(size).substr(digits));
  const std::size_t power = unit.empty() ? 0 : std::string_view("kmgt").find(unit[0]) + 1;
  if (power > 0) unit.remove_prefix(unit.substr(1) == "ib" ? 2 : 1);
  if (!count || (!unit.empty() && unit != "b") || *count > (UINT64_MAX >> (10 * power + 1))) {
    fail(fmt::format("\"{}\" is not a size", json.text), "write a whole number with K, M, G or T");
  }
  return *count << (10 * power);
}

std::size_t Value::choice(const std::vector<std::string_view>& choices) const {
  const std::string given = sys::lowercase(sys::trim(text()));
  const auto found = std::ranges::find(choices, given);
  if (found == choices.end()) {
    fail(fmt::format("unknown value \"{}\" for \"{}\"{}", json.text, key,
                     did_you_mean(given, choices)),
         fmt::format("use one of: {}", fmt::join(choices, ", ")));
  }
  return static_cast<std::size_t>(found - choices.begin());
}

sys::Path Value::path() const {
  const std::string written = layer.origin == Origin::flags && !text().empty() ? text() : word();
  if (written.starts_with('$') ||
      (written.starts_with('~') && written.size() > 1 && written[1] != '/')) {
    fail(fmt::format("\"{}\" is not expanded: only a leading ~/ is", written),
         "write ~/..., or the full path");
  }
  return expand_path(written, layer.locations.home, layer.base);
}

sys::Path Value::real_path() const {
  const sys::Path& project = layer.locations.project;
  sys::Path project_link;
  int links = 0;
  sys::Path real = resolve(path(), project, project_link, links);
  if (links > most_links) fail(fmt::format("\"{}\" runs through a loop of links", json.text));
  const bool sandbox_wrote =
      !project_link.empty() && !sys::is_within(layer.locations.real_home, project);
  if (sandbox_wrote && layer.origin != Origin::project && !sys::is_within(real, project)) {
    fail(fmt::format("{} is a link that leads out of the project, and a sandbox could have made it",
                     project_link.native()),
         fmt::format("if you mean {}, name that path itself", real.native()));
  }
  return real;
}

std::vector<Value> Value::items() const {
  expect(Json::Kind::array, "a list");
  std::vector<Value> values;
  values.reserve(json.items.size());
  for (const Json& item : json.items) values.push_back({item, layer, key, name});
  return values;
}

}  // namespace devbox::config
