#pragma once

#include <string>
#include <vector>

#include "config/locations.hpp"
#include "config/policy/network_settings.hpp"

/// Rules that come one at a time, from `devbox allow`, `devbox deny` and their like.
namespace devbox::config {

enum class List { allow, deny };

std::string_view name(List list);

/// The spelling in which `typed` is saved: a pasted URL loses its query and credentials. Throws
/// unless it is a rule or preset that `list` can hold.
std::string tidy_rule(List list, const std::string& typed, const Locations& locations);

/// The same without a check of a preset's name, for a rule that is to be taken back.
std::string spelling(std::string_view text);

/// Adds a rule, or those of a preset, as if written at `source`. The mode stays.
void add_rule(NetworkSettings& settings, List list, const std::string& text,
              const std::string& source, const Locations& locations);

enum class Edit { add, remove };

struct Saved {
  sys::Path file;
  bool changed;  ///< False if the file held the rules already.
};

/// Adds tidy rules to the project's file, and carries its trust over. Other edits that the user has
/// not trusted stay so: beside them a deny is saved, and an allow throws.
///
/// `in_force` has the SHA-256 of the file as each live run last read it. A file that only tightens
/// needs no trust, but one that differs from these may have lost a deny to a sandbox.
///
/// To remove a rule throws if the file lacks it, or has such edits.
Saved save_to_project(List list, const std::vector<std::string>& rules, const Locations& locations,
                      const std::vector<std::string>& in_force, Edit edit = Edit::add);
Saved save_to_user(List list, const std::vector<std::string>& rules, const Locations& locations,
                   Edit edit = Edit::add);

/// The content of the project's own file, which is empty if there is none.
std::string read_own_policy(const Locations& locations);

/// While this is held, no save is under way: a file and its trust belong together.
sys::Descriptor lock_edits(const Locations& locations);

}  // namespace devbox::config
