#pragma once

#include <functional>

#include "sys/file.hpp"

namespace devbox::sandbox {

/// A seccomp program that holds two kinds of call until the guard has seen them: the making of a
/// user namespace and, if `removals`, the removal of a file or a directory as git does it.
/// It refuses nothing.
sys::Descriptor tripwire_filter(bool removals);

struct Trip {
  bool nests = false;
  /// What git is removing, if anything. A hint: the sandbox can say what it likes here.
  sys::Path removed;
};

/// Takes one call from the filter's `listener`, and lets it go on after `handle`.
void answer_tripwire(int listener, const std::function<void(const Trip&)>& handle);

}  // namespace devbox::sandbox
