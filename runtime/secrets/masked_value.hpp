#pragma once

#include <string>

namespace devbox::runtime {

/// A value in a masked file, which the leak guard is to keep in.
struct MaskedValue {
  std::string name;
  std::string value;
};

}  // namespace devbox::runtime
