#include "proxy/packages/index.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "config/limits.hpp"
#include "proxy/encoding/form.hpp"
#include "proxy/packages/json_items.hpp"
#include "proxy/packages/url.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::packages {
namespace {

using Text = std::string_view;

/// A longer key is no file's name, so it is cut to one that matches no download.
std::string short_key(std::string key) {
  if (key.size() > 256) return key.substr(0, 256);
  return key;
}

template <typename Item>
Item& add(std::vector<Item>& items, Item item) {
  if (items.size() == config::limits::package_index_versions)
    throw sys::Error(fmt::format("it lists over {} versions", items.size()));
  return items.emplace_back(std::move(item));
}

std::string file_in(Text url) {
  const Text path = url.substr(0, url.find_first_of("?#"));
  return percent_decoded(path.substr(path.rfind('/') + 1));
}

/// The members of `text` that have these names, the last of each as for JSON's readers.
template <std::size_t count>
std::optional<std::array<Text, count>> members(Text text, const std::array<Text, count>& names) {
  std::array<Text, count> values;
  JsonItems items(text);
  while (const auto item = items.next()) {
    const auto found = std::ranges::find(names, item->name);
    if (found != names.end()) values.at(found - names.begin()) = item->value;
  }
  return items.complete() ? std::optional(values) : std::nullopt;
}

bool read_packument(Index& index, Text name) {
  const auto parts = members<4>(index.text, {"versions", "time", "dist-tags", "modified"});
  if (!parts || !(*parts)[0].starts_with('{')) return false;
  const auto& [versions, time, tags, modified] = *parts;
  index.modified = parse_date(json_text(modified));
  index.lists.resize(2);
  Dates dates;
  for (JsonItems items(time); const auto item = items.next();) {
    const std::string key = short_key(item->name);
    add(index.lists[1].mentions, {item->whole, key});
    dates.by_key[key] = parse_date(json_text(item->value));
  }
  if (!index.modified) index.modified = dates.of("modified");
  for (JsonItems items(versions); const auto item = items.next();) {
    const std::string key = short_key(item->name);
    const Text tarball = json_member(json_member(item->value, "dist"), "tarball");
    std::string other = short_key(npm_version_of(name, file_in(json_text(tarball))));
    add(index.entries, {key, key, dates.of(key), other == key ? "" : std::move(other), tarball});
    add(index.lists[0].mentions, {item->whole, key});
  }
  for (JsonItems items(tags.starts_with('{') ? tags : Text()); const auto item = items.next();)
    add(index.tags, {item->whole, item->value, short_key(item->name)});
  return true;
}

const std::string& add_python_file(Index& index, std::string file, Text date, Text address) {
  const auto package = python_package_of(file);
  return add(index.entries, {short_key(std::move(file)), package ? package->version : "",
                             parse_date(date), "", address})
      .key;
}

/// PEP 691 and PEP 700. PyPI's older API, with "releases", is read only for its dates.
bool read_python_json(Index& index) {
  const auto parts = members<3>(index.text, {"files", "versions", "releases"});
  if (!parts) return false;
  const auto& [files, versions, releases] = *parts;
  index.lists = {{}, {.by_version = true}};
  const auto add_file = [&](Text file, Text date) -> const std::string& {
    return add_python_file(index, json_text(json_member(file, "filename")),
                           json_text(json_member(file, date)), json_member(file, "url"));
  };
  for (JsonItems items(files); const auto item = items.next();)
    add(index.lists[0].mentions, {item->whole, add_file(item->value, "upload-time")});
  for (JsonItems items(versions); const auto item = items.next();)
    add(index.lists[1].mentions, {item->whole, short_key(json_text(item->value))});
  for (JsonItems items(files.empty() ? releases : Text()); const auto release = items.next();) {
    for (JsonItems its_files(release->value); const auto file = its_files.next();)
      add_file(file->value, "upload_time");
  }
  return !files.empty() || !releases.empty();
}

/// Takes the rest of an HTML tag off `text`, and returns the values of two of its attributes.
std::array<Text, 2> take_attributes(Text& text, const std::array<Text, 2>& names) {
  constexpr Text space = " \t\r\n\f";
  const auto take = [&](std::size_t count) {
    const Text taken = text.substr(0, count);
    text.remove_prefix(taken.size());
    return taken;
  };
  std::array<Text, 2> values;
  while (take(text.find_first_not_of(space)), !text.empty() && !text.starts_with('>')) {
    const Text name = take(text.find_first_of("=> \t\r\n\f", 1));
    take(text.find_first_not_of(space));
    if (!text.starts_with('=')) continue;
    take(text.find_first_not_of(space, 1));
    const Text quote = take(text.starts_with('"') || text.starts_with('\'') ? 1 : 0);
    const Text value = take(text.find_first_of(quote.empty() ? "> \t\r\n\f" : quote));
    take(quote.size());
    for (std::size_t at = 0; at < names.size(); ++at) {
      if (sys::equals_ignoring_case(name, names.at(at))) values.at(at) = value;
    }
  }
  take(1);
  return values;
}

/// PEP 503.
bool read_python_page(Index& index) {
  index.lists = {{.has_commas = false}};
  for (Text rest = index.text; rest.find('<') != Text::npos;) {
    const char* start = rest.data() + rest.find('<');
    rest.remove_prefix(rest.find('<') + 1);
    if (rest.size() < 2 || sys::to_lower(rest[0]) != 'a' || !sys::trim(rest.substr(1, 1)).empty())
      continue;
    rest.remove_prefix(1);
    const auto [address, date] = take_attributes(rest, {"href", "data-upload-time"});
    const std::size_t next = std::min(rest.find('<'), rest.size());
    if (sys::equals_ignoring_case(rest.substr(next, 4), "</a>")) rest.remove_prefix(next + 4);
    std::string file = file_in(address.substr(0, config::limits::head_bytes));
    // A page may also link to its parent, or to help.
    if (python_package_of(file)) {
      add(index.lists[0].mentions,
          {Text(start, rest.begin()), add_python_file(index, std::move(file), date, address)});
    }
  }
  return !index.entries.empty();
}

bool read_crate_lines(Index& index) {
  index.lists = {{.has_commas = false}};
  for (Text rest = index.text; !rest.empty();) {
    const Text line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    // cargo too passes over a line that it cannot read.
    const auto parts = members<2>(line, {"vers", "pubtime"});
    const std::string version = parts ? short_key(json_text((*parts)[0])) : "";
    if (version.empty()) continue;
    add(index.entries, {version, version, parse_date(json_text((*parts)[1]))});
    add(index.lists[0].mentions, {line, version});
  }
  return !index.entries.empty();
}

}  // namespace

std::optional<Index> Index::read(const config::Package& package, Text text) {
  Index index{text};
  bool is_one = false;
  switch (package.ecosystem) {
    case config::Ecosystem::npm: is_one = read_packument(index, package.name); break;
    case config::Ecosystem::pypi:
      is_one = read_python_json(index) || read_python_page(index);
      break;
    case config::Ecosystem::crates: is_one = read_crate_lines(index); break;
  }
  if (!is_one) return std::nullopt;
  return index;
}

void Index::date_by_last_change(std::optional<Date> changed, Date cutoff) {
  if (modified) changed = modified;
  if (!changed || *changed > cutoff) return;
  for (Entry& entry : entries) {
    if (!entry.date) entry.date = changed;
  }
}

Dates Index::dates() const {
  Dates result;
  // Where two entries have one key, the less favourable counts.
  const auto note = [&](const std::string& key, std::optional<Date> date) {
    std::optional<Date>& known = result.by_key.try_emplace(key, date).first->second;
    known = known && date ? std::max(known, date) : std::nullopt;
  };
  for (const Entry& entry : entries) {
    note(entry.key, entry.date);
    if (!entry.other_key.empty()) note(entry.other_key, entry.date);
  }
  for (const Tag& tag : tags) result.tags[tag.name] = short_key(json_text(tag.value));
  return result;
}

}  // namespace devbox::proxy::packages
