#pragma once

#include <string>

namespace devbox::config {

/// One value of one layer, for people. Not yet made printable.
struct Entry {
  std::string key;
  std::string value;  ///< One item of a list. A path is followed by its target if that differs.
  std::string source;
  bool grant = false;  ///< It can widen the sandbox.
  bool adds = false;   ///< Later layers add to it, and do not replace it.
  bool inner = false;  ///< Only built-in layers have this key.
};

}  // namespace devbox::config
