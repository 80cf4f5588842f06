#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/locations.hpp"

namespace devbox::sandbox {

/// What to tell the user. Each topic keeps one line for each subject, and only so many, so that a
/// sandbox cannot bury one finding under others.
class Report {
 public:
  explicit Report(const config::Locations& locations) : locations_(locations) {}

  /// Replaces an earlier line with this topic and subject.
  void add(const std::string& topic, const std::string& subject, std::string line);
  /// Appends to that line, if there is one.
  void extend(const std::string& topic, const std::string& subject, const std::string& text);
  std::vector<std::string> take();

  /// `path` as short as it can be named from the current directory.
  std::string name(const sys::Path& path) const;
  /// "a, b and 3 more".
  static std::string list(const std::vector<std::string>& names);

 private:
  const config::Locations& locations_;
  std::map<std::string, std::map<std::string, std::string>> topics_;
};

}  // namespace devbox::sandbox
