#pragma once

#include <string>
#include <string_view>

namespace devbox::config {

/// A pattern over slash-separated text. `*` stays within a segment and `**` crosses segments; a
/// `/**` that is a whole segment may also stand for nothing. Matching never backtracks or
/// allocates: it takes at most the product of the two lengths.
class Glob {
 public:
  enum class Case { exact, ignored };

  /// Throws past `limits::pattern_bytes`.
  explicit Glob(std::string_view pattern, Case letters = Case::exact);

  bool matches(std::string_view text) const;

 private:
  std::string steps_;    ///< The pattern with each `**` as one byte.
  std::size_t literal_;  ///< How many of the steps are a plain prefix.
  Case letters_;
};

}  // namespace devbox::config
