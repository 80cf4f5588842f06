#pragma once

#include "sys/error.hpp"

namespace devbox::config {

/// A project file grants something, and the user has not trusted it in this form.
class Untrusted : public sys::Error {
 public:
  explicit Untrusted(const std::string& file, std::string_view why = "is not trusted")
      : Error(file + " " + std::string(why) + ", and it widens the sandbox",
              "review it with: devbox trust") {}
};

}  // namespace devbox::config
