#pragma once

#include <string_view>
#include <vector>

#include "config/glob.hpp"

namespace devbox::config {

/// The patterns of `Excerpt::of`, as they apply at one place in a tree of settings.
class KeyPatterns {
 public:
  explicit KeyPatterns(std::string_view patterns);

  /// What applies to the member called `name`.
  KeyPatterns below(std::string_view name) const;
  /// Whether a pattern ends here.
  bool keeps_value() const;
  /// Whether one goes on.
  bool keeps_members() const;

 private:
  KeyPatterns() = default;

  std::vector<std::vector<Glob>> rests_;
};

}  // namespace devbox::config
