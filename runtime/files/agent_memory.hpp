#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "config/locations.hpp"

namespace devbox::runtime {

/// The notes that Claude Code keeps among its records, and reads on the host as well.
class AgentMemory {
 public:
  explicit AgentMemory(std::vector<sys::Path> records);

  /// A line for each note that has changed since.
  std::vector<std::string> changes(const config::Locations& locations) const;

 private:
  using Times = std::map<sys::Path, std::chrono::nanoseconds>;

  Times read() const;

  std::vector<sys::Path> records_;
  Times at_start_;
};

}  // namespace devbox::runtime
