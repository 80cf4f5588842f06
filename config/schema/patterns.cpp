#include "config/schema/patterns.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace devbox::config {

std::optional<std::string> foreign_syntax(std::string_view pattern) {
  const std::size_t at =
      pattern.starts_with('!') ? 0 : std::min(pattern.find_first_of("?[{\\"), pattern.find(", "));
  if (at == pattern.npos) return std::nullopt;
  return fmt::format("the \"{}\" in \"{}\" would match only itself", pattern[at], pattern);
}

}  // namespace devbox::config
