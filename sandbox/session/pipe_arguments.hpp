#pragma once

#include <set>
#include <string>
#include <vector>

namespace devbox::sandbox {

/// The pipes that devbox has inherited and that `arguments` name, as a shell does for `<(...)` and
/// `>(...)`: /dev/fd/N or /proc/self/fd/N, alone or after `=` or `@`. The standard streams do not
/// count.
std::set<int> pipes_named_by(const std::vector<std::string>& arguments);

}  // namespace devbox::sandbox
