#include "runtime/files/agent_memory.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "workspace/gate/snapshot.hpp"

namespace devbox::runtime {

using workspace::Snapshot;

AgentMemory::AgentMemory(std::vector<sys::Path> records)
    : records_(std::move(records)), at_start_(read()) {}

AgentMemory::Times AgentMemory::read() const {
  Times files;
  for (const sys::Path& record : records_) {
    if (!Snapshot::glance(record / "memory").is_directory()) continue;
    std::error_code error;
    for (std::filesystem::recursive_directory_iterator entry(record / "memory", error), end;
         entry != end; entry.increment(error)) {
      if (const Snapshot file = Snapshot::glance(*entry); file.is_file())
        files[*entry] = file.changed;
    }
  }
  return files;
}

std::vector<std::string> AgentMemory::changes(const config::Locations& locations) const {
  constexpr std::size_t most_lines = 30;
  const Times now = read();
  Times changed;
  std::ranges::set_symmetric_difference(at_start_, now, std::inserter(changed, changed.end()));
  std::vector<std::string> lines;
  for (const auto& [path, time] : changed) {
    if (lines.size() == most_lines) {
      lines.push_back(fmt::format("and {} more memory files", changed.size() - most_lines));
      break;
    }
    const char* verb = !now.contains(path)        ? "removed"
                       : at_start_.contains(path) ? "changed"
                                                  : "added";
    lines.push_back(
        fmt::format("Claude's memory: {} {}", verb, config::display_path(path, locations)));
  }
  return lines;
}

}  // namespace devbox::runtime
