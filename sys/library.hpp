#pragma once

namespace devbox::sys {

/// A shared library that is loaded when it is first needed, so that a launch does not pay for it.
/// It stays loaded. Failures throw.
class Library {
 public:
  /// `package` is what the user should install if `file` is missing.
  Library(const char* file, const char* package);

  /// Use it through `DEVBOX_FUNCTION`, which takes the type from the library's header.
  void* symbol(const char* name) const;

 private:
  void* handle_;
};

}  // namespace devbox::sys

/// Declares a variable or member `name` that points to that function of `library`.
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared.
#define DEVBOX_FUNCTION(library, name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>((library).symbol(#name))
// NOLINTEND(bugprone-macro-parentheses)
