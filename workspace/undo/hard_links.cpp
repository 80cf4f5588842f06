#include "workspace/undo/hard_links.hpp"

#include <fcntl.h>

#include "config/limits.hpp"
#include "workspace/gate/listing.hpp"
#include "workspace/gate/status.hpp"

namespace devbox::workspace::undo {

void HardLinks::visit(const std::string& directory) {
  const sys::Descriptor listing = open_listing(AT_FDCWD, directory);
  for_each_entry(listing.get(), [&](const DirectoryEntry& entry) {
    const std::string name(entry.name);
    struct statx status{};
    if (entry.type == DT_DIR) {
      if (std::string path = directory + '/' + name; covers_(path))
        waiting_.push_back(std::move(path));
    } else if (entry.type == DT_REG && names_.size() < config::limits::undo_files &&
               look(listing.get(), name.c_str(), status) && status.stx_nlink > 1) {
      names_.emplace(key_of(status), directory + '/' + name);
    }
  });
}

std::vector<std::string> HardLinks::names_of(std::uint64_t key,
                                             OldContent::Clock::time_point until) {
  while (!waiting_.empty()) {
    if (OldContent::Clock::now() > until) throw Unfinished{};
    const std::string directory = std::move(waiting_.back());
    waiting_.pop_back();
    visit(directory);
  }
  std::vector<std::string> names;
  for (auto [at, end] = names_.equal_range(key); at != end; ++at) {
    struct statx status{};
    if (look(AT_FDCWD, at->second.c_str(), status) && key_of(status) == key)
      names.push_back(at->second);
  }
  return names;
}

}  // namespace devbox::workspace::undo
