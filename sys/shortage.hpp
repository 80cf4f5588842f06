#pragma once

#include <string_view>

#include "sys/error.hpp"

namespace devbox::sys {

/// The machine is out of disk space, descriptors or memory. That says nothing about the file in
/// question, and the same step can succeed later. `throw_errno` throws this where it applies.
class Shortage : public Error {
 public:
  using Error::Error;
};

/// What to do about the error number, if it stands for a shortage. Otherwise empty.
std::string_view shortage_remedy(int error);

/// For a caller that takes any other failure to mean that there is no such file.
void throw_if_shortage(int error, std::string_view path);

}  // namespace devbox::sys
