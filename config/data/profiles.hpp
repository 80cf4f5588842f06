#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/json.hpp"

namespace devbox::config {

std::vector<std::string_view> profile_names();

/// The profile that a program of this name selects: the one so named, or one that lists it under
/// `commands`. Empty if there is none.
std::string_view profile_for(std::string_view program);

/// Every program name that selects a profile.
std::vector<std::string> profiled_programs();

/// The layers of a profile: those that it `extends`, then its own. Throws for an unknown name.
std::vector<Document> profile_documents(std::string_view name);

/// The profiles that the one called `name` extends itself.
std::vector<std::string> extended_profiles(std::string_view name);

/// One member of files/package_managers.json.
const Json& package_manager_table(std::string_view name);

/// The lists of files/names.json by their keys, with what any profile adds to them: a run of one
/// tool can plant another's settings.
std::map<std::string, std::vector<std::string>> file_names();

}  // namespace devbox::config
