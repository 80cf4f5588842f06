#pragma once

#include <chrono>

#include "sys/file.hpp"

namespace devbox::workspace::view {

/// Tells whether to spin would take a core from somebody.
class Cores {
 public:
  Cores();

  /// Whether no thread waits for a core. The answer may be a fraction of a millisecond old.
  bool are_enough(std::chrono::steady_clock::time_point now);

 private:
  sys::Descriptor load_;
  unsigned count_;
  std::chrono::steady_clock::time_point next_look_;
  bool enough_ = false;
};

}  // namespace devbox::workspace::view
