#include "sys/library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "sys/error.hpp"

namespace devbox::sys {

Library::Library(const char* file, const char* package) : handle_(::dlopen(file, RTLD_NOW)) {
  if (handle_ == nullptr) {
    throw Error(fmt::format("cannot load {}", ::dlerror()), fmt::format("install {}", package));
  }
}

void* Library::symbol(const char* name) const {
  void* address = ::dlsym(handle_, name);
  if (address == nullptr) throw Error(::dlerror(), "upgrade that library");
  return address;
}

}  // namespace devbox::sys
