#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/glob.hpp"
#include "config/policy/host.hpp"

namespace devbox::config {

enum class Ecosystem { npm, pypi, crates };

std::string_view name(Ecosystem ecosystem);

/// The one spelling of all that a registry of `ecosystem` may take for the same package.
std::string canonical_name(Ecosystem ecosystem, std::string_view name);

struct Package {
  /// "npm:left-pad@1.3.0", or without the version if there is none.
  std::string text() const;
  bool operator==(const Package&) const = default;

  Ecosystem ecosystem;
  std::string name;  ///< As the registry is asked for it.
  std::string version = {};
};

/// `ECOSYSTEM:NAME[@VERSION]`, in which `*` stands for any text.
struct PackagePattern {
  /// Throws `sys::Error` with the cause and the remedy.
  static PackagePattern parse(std::string_view text);

  /// A pattern with a version matches no package without one.
  bool matches(const Package& package) const;

  Ecosystem ecosystem;
  Glob name;
  std::optional<Glob> version;
  std::string text;
  std::string source = {};
};

/// A directory of a web server.
struct BaseUrl {
  /// Nothing unless `text` is a plain HTTP or HTTPS URL.
  static std::optional<BaseUrl> parse(std::string_view text);

  /// The usual ports count as one, since a server has the same files on both.
  bool is_at(const Host& other, std::uint16_t other_port) const;
  bool operator==(const BaseUrl&) const = default;

  bool https;
  Host host;
  std::uint16_t port;
  std::string path;  ///< Without a final slash.
};

struct Registry {
  /// `ECOSYSTEM:INDEX-URL[ FILES-URL]`. Throws `sys::Error` with the cause and the remedy.
  static Registry parse(std::string_view text);
  /// One whose files lie beside its index. Nothing if `index` is no plain URL.
  static std::optional<Registry> at(Ecosystem ecosystem, std::string_view index);

  bool operator==(const Registry&) const = default;

  Ecosystem ecosystem;
  BaseUrl index;  ///< Where each package's versions are listed.
  BaseUrl files;
};

/// A registry's files lie beside its index, in most servers for Python and Rust.
std::string registry_root(std::string url);

struct PackagePolicy {
  bool restricts() const { return min_age.count() > 0 || !deny.empty(); }
  const PackagePattern* denial_of(const Package& package) const;
  /// Whether `package` must have `min_age`. Without a version: whether any of its versions must.
  bool must_age(const Package& package) const;

  std::chrono::seconds min_age{0};
  std::string min_age_text;  ///< As written, with its source.
  std::vector<PackagePattern> allow_new;
  std::vector<PackagePattern> deny;
  std::vector<Registry> registries;
  std::uint64_t cache_bytes = std::uint64_t{10} << 30;  ///< Zero turns the package cache off.
};

}  // namespace devbox::config
