#pragma once

#include <vector>

#include "config/json.hpp"
#include "config/load/loader.hpp"

namespace devbox::config {

/// Each flag as a layer in the files' schema, named after it. Throws if flags contradict.
std::vector<Document> flag_documents(const Overrides& flags);

}  // namespace devbox::config
