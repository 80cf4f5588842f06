#include "workspace/plan.hpp"

#include <algorithm>

namespace devbox::workspace {

std::vector<sys::Path> Plan::roots() const {
  std::vector<sys::Path> all;
  all.reserve(grants.size());
  for (const Grant& grant : grants) all.push_back(grant.path);
  // A directory sorts before all that lies below it.
  std::ranges::sort(all);
  std::vector<sys::Path> outermost;
  for (sys::Path& path : all) {
    if (outermost.empty() || !sys::is_within(path, outermost.back()))
      outermost.push_back(std::move(path));
  }
  return outermost;
}

const Grant* Plan::grant_of(const sys::Path& path) const {
  const Grant* innermost = nullptr;
  for (const Grant& grant : grants) {
    if (!sys::is_within(path, grant.path)) continue;
    if (innermost == nullptr || sys::is_within(grant.path, innermost->path)) innermost = &grant;
  }
  return innermost;
}

bool Plan::is_writable(const sys::Path& path) const {
  const Grant* grant = grant_of(path);
  return grant != nullptr && grant->writable;
}

}  // namespace devbox::workspace
