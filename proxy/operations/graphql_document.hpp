#pragma once

#include <string_view>
#include <vector>

namespace devbox::proxy::operations {

/// An argument whose value is a variable, or a string without escapes. Others have neither.
struct Argument {
  std::string_view name;
  std::string_view variable = {};
  std::string_view text = {};
};

/// A field at the top of an operation, whatever its alias and directives.
struct RootField {
  std::string_view type;  ///< "query", "mutation" or "subscription".
  std::string_view name;
  std::vector<Argument> arguments = {};
  bool is_flat = true;  ///< It selects nothing but scalars.
};

/// The root fields of all operations in `document`, with fragments followed: not every server minds
/// `operationName`. They are views of it. Each field and fragment at a root takes from `steps`.
/// Throws `Unreadable`.
std::vector<RootField> root_fields(std::string_view document, std::size_t& steps);

}  // namespace devbox::proxy::operations
