#pragma once

#include <string>
#include <vector>

#include "workspace/gate/snapshot.hpp"
#include "workspace/rules/place.hpp"

namespace devbox::workspace {

/// What the host would newly run or obey if `after` took the place of `before`: git's settings, the
/// commands in a JSON file, or else the new lines. It is a digest for a list, and no substitute for
/// the diff. Not made printable.
std::vector<std::string> effects_of(Guard guard, const Snapshot& before, const Snapshot& after);

}  // namespace devbox::workspace
