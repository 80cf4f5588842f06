#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/json.hpp"
#include "config/locations.hpp"

namespace devbox::config {

/// Whose word a layer is.
enum class Origin { builtin, user, project, flags, organisation };

/// One source of settings.
struct Layer {
  /// The same for a built-in layer in every release, and "FILE:LINE" for a file.
  std::string source_of(const Json& json) const;

  Origin origin;
  const Document& document;
  const Locations& locations;
  sys::Path base;       ///< What relative paths start from.
  bool trusted = true;  ///< False for a project's file that may only tighten.
};

/// What a layer gives for a key. Each accessor throws, with the place, unless it is what they ask.
struct Value {
  const std::string& text() const;
  /// The text without surrounding space, and not empty.
  std::string word() const;
  bool boolean() const;
  /// A flag may give it as text.
  std::uint64_t number(std::uint64_t least, std::uint64_t most) const;
  /// A number of bytes, or text such as "512M" or "4 GiB".
  std::uint64_t size() const;
  /// The index of the word among `choices`, in any letter case.
  std::size_t choice(const std::vector<std::string_view>& choices) const;
  /// Absolute, with `~` expanded and no link resolved.
  sys::Path path() const;
  /// The same with links resolved. Refuses a link in the project that leads out of it, unless the
  /// project's own file names it, in which case the user has trusted the target.
  sys::Path real_path() const;
  std::vector<Value> items() const;

  std::string source() const { return layer.source_of(json); }
  [[noreturn]] void fail(std::string_view cause, std::string remedy = {}) const;
  /// Throws unless the value is of `kind`, which `wanted` describes.
  void expect(Json::Kind kind, std::string_view wanted) const;

  const Json& json;
  const Layer& layer;
  std::string_view key;   ///< As written, with dots: "secrets.TOKEN.hosts".
  std::string_view name;  ///< What stands for the `*` of the key's path: "TOKEN".
};

}  // namespace devbox::config
