#include "proxy/packages/url.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "config/discover/public_registries.hpp"
#include "config/policy/path_readings.hpp"
#include "proxy/encoding/form.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::packages {
namespace {

using config::Ecosystem;
using config::Package;
using config::Registry;
using Kind = PackageUrl::Kind;
using Text = std::string_view;
using Segments = std::span<const Text>;
using Found = std::optional<PackageUrl>;

using sys::is_digit;

/// No file system takes a longer name. What passes is safe in a path, a header and the log.
bool is_word(Text text, Text punctuation) {
  return !text.empty() && text.size() <= 255 && text.find_first_not_of('.') != Text::npos &&
         std::ranges::all_of(text, [&](char c) {
           const char lower = sys::to_lower(c);
           return (lower >= 'a' && lower <= 'z') || is_digit(c) ||
                  punctuation.find(c) != Text::npos;
         });
}

bool is_npm_word(Text text) { return is_word(text, "-_.~!'()*+"); }
bool is_version(Text text) { return is_word(text, "-_.+!"); }

bool take_prefix(Text& text, Text prefix) {
  if (!sys::equals_ignoring_case(text.substr(0, prefix.size()), prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool take_suffix(Text& text, Text suffix) {
  if (text.size() < suffix.size() ||
      !sys::equals_ignoring_case(text.substr(text.size() - suffix.size()), suffix)) {
    return false;
  }
  text.remove_suffix(suffix.size());
  return true;
}

bool take_segment(Segments& path, Text name) {
  if (path.empty() || !sys::equals_ignoring_case(path[0], name)) return false;
  path = path.subspan(1);
  return true;
}

std::vector<Text> segments_of(Text path) {
  std::vector<Text> segments = sys::split(path, '/');
  std::erase(segments, "");
  return segments;
}

std::optional<std::string> take_npm_name(Segments& path) {
  const bool scoped = !path.empty() && path[0].starts_with('@');
  const std::size_t count = scoped ? 2 : 1;
  if (path.size() < count || !is_npm_word(path[count - 1]) ||
      (scoped && !is_npm_word(path[0].substr(1)))) {
    return std::nullopt;
  }
  std::string name = scoped ? fmt::format("{}/{}", path[0], path[1]) : std::string(path[0]);
  path = path.subspan(count);
  return name;
}

Found file_of(const Registry& registry, std::string name, const std::string& version) {
  return PackageUrl{Kind::file, &registry, {registry.ecosystem, std::move(name), version}, version};
}

Found read_npm(const Registry& registry, Segments path) {
  // GitHub's: /download/@SCOPE/NAME/VERSION/DIGEST.
  if (Segments rest = path; path.size() == 5 && take_segment(rest, "download")) {
    auto name = take_npm_name(rest);
    if (name && rest.size() == 2 && is_version(rest[0]))
      return file_of(registry, std::move(*name), std::string(rest[0]));
  }
  // The API lies below "-", which is also the name of a package.
  const bool is_api = path.size() > 1 && path[0] == "-" && path[1] != "-";
  if (is_api && !(take_segment(path, "-") && take_segment(path, "package"))) return std::nullopt;
  auto name = take_npm_name(path);
  if (!name) return std::nullopt;
  PackageUrl url{Kind::other, &registry, {Ecosystem::npm, *name}};
  if (is_api) return url;
  if (path.empty()) {
    url.kind = Kind::index;
  } else if (Text file = path.back(); path[0] == "-" || take_suffix(file, ".tgz")) {
    const bool is_plain = is_npm_word(path.back());
    return file_of(registry, *name, is_plain ? npm_version_of(*name, path.back()) : "unknown");
  } else if (path.size() == 1 && is_npm_word(path[0]) && !is_digit(path[0][0])) {
    url.kind = Kind::tag;
    url.key = path[0];
  }
  return url;
}

Found read_python_index(const Registry& registry, Segments path) {
  const bool is_page = path.size() == 1 || (path.size() == 2 && path[1].starts_with("index."));
  if (path.empty() || !is_word(path[0], "-_.")) return std::nullopt;
  return PackageUrl{is_page ? Kind::index : Kind::other,
                    &registry,
                    {Ecosystem::pypi, canonical_name(Ecosystem::pypi, path[0])}};
}

Found read_python_file(const Registry& registry, Segments path) {
  if (path.empty()) return std::nullopt;
  Text file = path.back();
  // PEP 658.
  const bool is_metadata = take_suffix(file, ".metadata");
  if (auto package = python_package_of(file)) {
    return PackageUrl{is_metadata ? Kind::other : Kind::file, &registry,
                      is_metadata ? Package{Ecosystem::pypi, package->name} : *package,
                      std::string(file)};
  }
  if (path.size() < 3 || file != "json" || !take_segment(path, "pypi")) return std::nullopt;
  return read_python_index(registry, path);
}

std::string crate_directory(Text name) {
  if (name.size() < 3) return std::to_string(name.size());
  if (name.size() == 3) return fmt::format("3/{}", name[0]);
  return fmt::format("{}/{}", name.substr(0, 2), name.substr(2, 2));
}

Found read_crate_index(const Registry& registry, Segments path) {
  if (path.size() < 2 || path.size() > 3 || !is_word(path.back(), "-_") ||
      std::ranges::any_of(path.first(path.size() - 1), [](Text part) { return part.size() > 2; })) {
    return std::nullopt;
  }
  return PackageUrl{Kind::index, &registry, {Ecosystem::crates, sys::lowercase(path.back())}};
}

/// NAME/VERSION/download, NAME/NAME-VERSION.crate, or NAME-VERSION.crate in any directory.
std::optional<Package> crate_of(Segments path) {
  if (path.empty()) return std::nullopt;
  Text name;
  Text version = path.back();
  if (path.size() >= 3 && sys::equals_ignoring_case(version, "download")) {
    name = path[path.size() - 3];
    version = path[path.size() - 2];
  } else if (take_suffix(version, ".crate")) {
    // A name has no dot, and a version has one before any hyphen.
    const std::size_t hyphen = version.rfind('-', version.find('.'));
    if (hyphen == Text::npos) return std::nullopt;
    name = version.substr(0, hyphen);
    version.remove_prefix(hyphen + 1);
  }
  if (!is_word(name, "-_") || !is_version(version)) return std::nullopt;
  return Package{Ecosystem::crates, sys::lowercase(name), std::string(version)};
}

Found read_crate_file(const Registry& registry, Segments path) {
  const auto crate = crate_of(path);
  return crate ? file_of(registry, crate->name, crate->version) : std::nullopt;
}

using Reader = Found (*)(const Registry&, Segments);

/// For each ecosystem, that of the files and that of the index.
constexpr std::array<std::array<Reader, 2>, 3> readers{{{read_npm, read_npm},
                                                        {read_python_file, read_python_index},
                                                        {read_crate_file, read_crate_index}}};

/// Where one server has registries within each other, the innermost counts.
Found read_path(std::span<const Registry> registries, const config::Host& host, std::uint16_t port,
                Text reading) {
  const std::string decoded = percent_decoded(reading);
  const std::vector<Text> segments = segments_of(decoded);
  Found best;
  std::size_t best_depth = 0;
  for (const Registry& registry : registries) {
    const auto& [read_file, read_index] = readers.at(static_cast<std::size_t>(registry.ecosystem));
    for (const auto& [base, read] :
         {std::pair(&registry.files, read_file), std::pair(&registry.index, read_index)}) {
      if (!base->is_at(host, port)) continue;
      const std::string base_path = percent_decoded(base->path);
      const std::vector<Text> above = segments_of(base_path);
      Segments path = segments;
      if (!std::ranges::all_of(above, [&](Text name) { return take_segment(path, name); }))
        continue;
      Found found = read(registry, path);
      if (!found) continue;
      if (!best || above.size() > best_depth) {
        best = std::move(found);
        best_depth = above.size();
      }
      break;
    }
  }
  return best;
}

/// Only the forms that nothing but a package has. A source archive could be anything.
std::optional<Package> package_named_by(Text target) {
  const std::string decoded = percent_decoded(path_of(target));
  const auto ends_in = [&](Text ending) {
    Text rest = decoded;
    return take_suffix(rest, ending);
  };
  if (std::ranges::none_of(std::array{".whl", ".tgz", ".crate", "/download"}, ends_in))
    return std::nullopt;
  const std::vector<Text> segments = segments_of(decoded);
  const Segments path = segments;
  if (ends_in(".whl")) return python_package_of(path.back());
  if (ends_in(".tgz")) {
    // The last, since GitLab has another before the name.
    std::size_t at = path.size() - 1;
    while (at > 0 && path[at] != "-") --at;
    if (at == 0 || !is_npm_word(path.back())) return std::nullopt;
    at -= at > 1 && path[at - 2].starts_with('@') ? 2 : 1;
    Segments rest = path.subspan(at);
    const auto name = take_npm_name(rest);
    if (!name) return std::nullopt;
    return Package{Ecosystem::npm, *name, npm_version_of(*name, path.back())};
  }
  if (!ends_in(".crate") && (path.size() < 4 || path[path.size() - 4] != "crates"))
    return std::nullopt;
  return crate_of(path);
}

}  // namespace

// GitLab has "/-/" in the path of any archive.
bool Identity::is_surely_named() const {
  return named && is_digit(named->version[0]) && !named->version.ends_with(".tgz");
}

bool is_public(const Registry& registry) {
  return !config::public_family_of(registry.index.host.text()).empty();
}

Identity identify(std::span<const Registry> registries, const config::Host& host,
                  std::uint16_t port, Text target) {
  const auto is_here = [&](const Registry& registry) {
    return registry.files.is_at(host, port) || registry.index.is_at(host, port);
  };
  if (!target.starts_with('/')) return {};
  Identity identity{.named = package_named_by(target)};
  if (std::ranges::none_of(registries, is_here)) return identity;
  const auto readings = config::path_readings(path_of(target), config::Stars::literal);
  if (!readings) return {.ambiguous = true};
  for (const std::string& reading : *readings) {
    Found found = read_path(registries, host, port, reading);
    if (found && identity.url && *found != *identity.url) return {.ambiguous = true};
    if (found) identity.url = std::move(found);
  }
  return identity;
}

std::optional<Package> python_package_of(Text file) {
  if (!is_version(file)) return std::nullopt;
  std::size_t hyphen = Text::npos;
  if (take_suffix(file, ".whl") || take_suffix(file, ".egg")) {
    hyphen = file.find('-');
    file = file.substr(0, file.find('-', hyphen + 1));
  } else if (std::ranges::any_of(std::array{".tar.gz", ".zip", ".tar.bz2", ".tar.xz", ".tar.lz",
                                            ".tar.lzma", ".tgz", ".tbz", ".txz", ".tlz", ".tar"},
                                 [&](Text ending) { return take_suffix(file, ending); })) {
    // Before PEP 625 both parts could have hyphens, as in "py-3to2-1.0" and "tool-1.0-2".
    for (std::size_t at = file.find('-'); at != Text::npos; at = file.find('-', at + 1)) {
      const Text part = file.substr(at + 1, file.find('-', at + 1) - at - 1);
      if (part.empty() || !is_digit(part[0])) continue;
      const bool has_dotted_one = hyphen != Text::npos && file.find('.', hyphen) < at;
      if (!has_dotted_one || part.find('.') != Text::npos) hyphen = at;
    }
  }
  if (hyphen == Text::npos || hyphen + 1 == file.size() || !is_word(file.substr(0, hyphen), "-_."))
    return std::nullopt;
  return Package{Ecosystem::pypi, canonical_name(Ecosystem::pypi, file.substr(0, hyphen)),
                 std::string(file.substr(hyphen + 1))};
}

std::string npm_version_of(Text name, Text file) {
  Text version = file;
  const bool fits = take_prefix(version, name.substr(name.find('/') + 1)) &&
                    take_prefix(version, "-") && take_suffix(version, ".tgz") && !version.empty();
  return std::string(fits ? version : file);
}

std::string index_path(const Registry& registry, Text name) {
  const std::string& base = registry.index.path;
  switch (registry.ecosystem) {
    case Ecosystem::npm: return fmt::format("{}/{}", base, percent_encoded(name, "@"));
    case Ecosystem::pypi: return fmt::format("{}/{}/", base, name);
    case Ecosystem::crates: return fmt::format("{}/{}/{}", base, crate_directory(name), name);
  }
  return {};
}

}  // namespace devbox::proxy::packages
