#pragma once

#include <vector>

#include "config/locations.hpp"
#include "sandbox/files/plan.hpp"
#include "sys/resolved_path.hpp"

namespace devbox::sandbox {

/// A place on the host that holds credentials, or devbox's own files. It need not exist.
struct Store {
  sys::ResolvedPath route;
  bool own = false;  ///< devbox's: not even its exact name grants it.
};

std::vector<Store> find_stores(const config::Locations& locations, const Environment& host);

/// The files of credentials that a variable has moved into the project. They need not exist.
std::vector<sys::Path> logins_in_project(const config::Locations& locations,
                                         const Environment& host);

}  // namespace devbox::sandbox
