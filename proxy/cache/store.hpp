#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "sys/descriptor.hpp"

/// The package cache, which all of a user's projects share.
namespace devbox::proxy::cache {

struct File {
  sys::Descriptor descriptor;  ///< May be empty.
  bool is_hit = false;         ///< Otherwise it is a new file without a name, for `Store::keep`.
  std::uint64_t room = 0;      ///< What all new files together may take until they are kept.
};

/// The cache's files by their URLs. devbox keeps them, since the proxy can make no file.
struct Store {
  bool is_on = false;
  std::uint64_t unfinished_bytes = 0;
  /// Does not block. The callback is called once, from any thread.
  std::function<void(const std::string& url, bool may_add, std::function<void(File)>)> open;
  std::function<void(const std::string& url, sys::Descriptor file)> keep;
  std::function<void(const std::string& url)> drop;
};

}  // namespace devbox::proxy::cache
