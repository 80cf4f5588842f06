#pragma once

#include <string>
#include <vector>

#include "config/locations.hpp"
#include "config/network_settings.hpp"

/// Rules that come one at a time, from `devbox allow`, `devbox deny` and their like.
namespace devbox::config {

enum class List { allow, deny };

std::string_view name(List list);

/// The spelling in which `typed` is saved: a pasted URL loses its query and credentials. Throws
/// unless it is a rule or preset that `list` can hold.
std::string tidy_rule(List list, const std::string& typed, const Locations& locations);

/// Adds a rule, or those of a preset, as if written at `source`. The mode stays.
void add_rule(NetworkSettings& settings, List list, const std::string& text,
              const std::string& source, const Locations& locations);

struct Saved {
  sys::Path file;
  bool changed;  ///< False if the file held the rules already.
};

/// Adds tidy rules to the project's file, and carries its trust over. Other edits that the user has
/// not trusted stay so: beside them a deny is saved, and an allow throws.
Saved save_to_project(List list, const std::vector<std::string>& rules, const Locations& locations);
Saved save_to_user(List list, const std::vector<std::string>& rules, const Locations& locations);

}  // namespace devbox::config
