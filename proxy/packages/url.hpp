#pragma once

#include <span>

#include "config/policy/packages.hpp"

/// Which package a URL stands for. These are pure functions.
namespace devbox::proxy::packages {

struct PackageUrl {
  enum class Kind {
    index,  ///< The list of its versions.
    tag,    ///< npm's manifest of the version that the tag in `key` points to.
    file,   ///< A download, which never changes.
    other,
  };

  bool operator==(const PackageUrl&) const = default;

  Kind kind;
  const config::Registry* registry;
  config::Package package;  ///< Only a file has a version.
  /// What the index lists a file as: in PyPI its name, and else its version.
  std::string key = {};
};

struct Identity {
  /// Whether nothing but a package's file has such a name.
  bool is_surely_named() const;

  std::optional<PackageUrl> url;
  /// Servers may take the path for different packages, or for any.
  bool ambiguous = false;
  /// What the name of the file alone says, on any host.
  std::optional<config::Package> named = {};
};

/// Looks at every way in which a server may read `target`. The result points into `registries`.
Identity identify(std::span<const config::Registry> registries, const config::Host& host,
                  std::uint16_t port, std::string_view target);

/// Whether it is npm's own, PyPI or crates.io.
bool is_public(const config::Registry& registry);

/// The package of a wheel or a source archive.
std::optional<config::Package> python_package_of(std::string_view file);

/// The version that the name of a tarball of the npm package `name` gives, or else the whole name.
std::string npm_version_of(std::string_view name, std::string_view file);

/// Where `registry` lists the versions of a package.
std::string index_path(const config::Registry& registry, std::string_view name);

}  // namespace devbox::proxy::packages
