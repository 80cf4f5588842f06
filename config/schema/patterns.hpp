#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace devbox::config {

/// What a shell or git would read as an operator in `pattern`, where a `Glob` sees plain text: a
/// restriction written that way would match nothing. As a clause for an error.
std::optional<std::string> foreign_syntax(std::string_view pattern);

inline constexpr const char* foreign_syntax_remedy =
    "the wildcards are * and **: write * in its place, or an entry for each alternative";

}  // namespace devbox::config
