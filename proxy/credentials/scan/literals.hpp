#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct hs_database;
struct hs_scratch;

namespace devbox::proxy::credentials {

/// Finds any number of strings in one pass, in any letter case, with Hyperscan. For one thread.
class Literals {
 public:
  struct Hit {
    std::size_t index;  ///< Of the string.
    std::size_t end;    ///< In the text.
  };

  /// Loads the library and compiles, which takes milliseconds. Throws if either fails.
  explicit Literals(const std::vector<std::string>& strings);

  /// In the order of their ends.
  std::vector<Hit> find(std::string_view text) const;

 private:
  std::shared_ptr<hs_database> database_;
  std::shared_ptr<hs_scratch> scratch_;
};

}  // namespace devbox::proxy::credentials
