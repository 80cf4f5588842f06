#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace devbox::proxy::packages {

/// A member of an object or an element of an array, as views of its text.
struct JsonItem {
  std::string_view whole;
  std::string name;
  std::string_view value;
};

/// Steps through one level of a JSON object or array without building it, so that a document of
/// any size can be edited in place. It checks no more of the syntax than finding the items takes.
class JsonItems {
 public:
  explicit JsonItems(std::string_view text);

  /// Nothing at the end, or at what is not JSON.
  std::optional<JsonItem> next();
  /// Whether `next` has reached the closing bracket.
  bool complete() const { return complete_; }

 private:
  std::optional<JsonItem> stop();

  std::string_view rest_;
  char closer_ = 0;
  bool first_ = true;
  bool complete_ = false;
};

/// The content of `value`. Empty if it is not a string.
std::string json_text(std::string_view value);

/// The value of the last member called `name`. Empty if there is none.
std::string_view json_member(std::string_view object, std::string_view name);

}  // namespace devbox::proxy::packages
