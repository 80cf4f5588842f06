#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace devbox::proxy::operations {

/// The top of a JSON text: a message or a batch of them, and what lies a few levels below.
struct Outline {
  enum class Kind { null, boolean, number, string, array, object };

  /// Throws `Unreadable` unless all of `text` is one JSON value in UTF-8. It keeps `levels`
  /// of members below a message.
  static Outline of(std::string_view text, std::size_t levels);

  /// The member called `wanted`, or null. Throws `Unreadable` if a server could take another for
  /// it.
  const Outline* find(std::string_view wanted) const;
  /// The same for a member that has to be a string, if it is there and not null.
  const std::string* find_text(std::string_view wanted) const;

  Kind kind = Kind::null;
  std::string name = {};
  std::string text = {};  ///< A string's content, or a number.
  std::vector<Outline> items = {};
};

/// What is left of a name once it has been through every leniency that servers have with one.
std::string folded(std::string_view name);

}  // namespace devbox::proxy::operations
