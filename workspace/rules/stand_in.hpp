#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "workspace/rules/place.hpp"

/// What the sandbox reads in place of a secret file.
namespace devbox::workspace {

/// Text of the shape of a value, which tells nothing else of it, and is the same each time.
using MakeStandIn = std::function<std::string(std::string_view value)>;

struct Masking {
  MakeStandIn stand_in;
  /// Whether the user has revealed the key.
  std::function<bool(std::string_view key)> is_revealed = [](std::string_view) { return false; };
  /// Whether a committed file has the value too.
  std::function<bool(std::string_view value)> is_committed = [](std::string_view) { return false; };
};

struct Masked {
  std::string text;               ///< The content itself if nothing in it is secret.
  std::vector<std::string> keys;  ///< Those whose values have stand-ins.
};

Masked mask(Secret format, std::string_view content, const Masking& masking);

/// The sandbox's version of a masked file, with the values of `real` in place of their stand-ins.
/// A value goes back under its own key only. Throws if a value or the file would be lost.
std::string unmask(Secret format, std::string_view changed, std::string_view real,
                   const MakeStandIn& stand_in);

}  // namespace devbox::workspace
