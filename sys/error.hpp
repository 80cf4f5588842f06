#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace devbox::sys {

/// A failure that ends the command. `main` prints the cause and the remedy, made printable.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& cause, std::string remedy = {})
      : std::runtime_error(cause), remedy_(std::move(remedy)) {}

  const std::string& remedy() const { return remedy_; }

 private:
  std::string remedy_;
};

/// Throws "`action`: <the text of errno>".
[[noreturn]] void throw_errno(std::string_view action, std::string remedy = {});

/// Passes on the result of a system call, or throws if it is negative.
template <typename Result>
Result checked(Result result, std::string_view action) {
  if (result < 0) throw_errno(action);
  return result;
}

}  // namespace devbox::sys
