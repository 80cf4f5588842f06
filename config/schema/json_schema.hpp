#pragma once

#include <string>

#include "config/schema/value.hpp"

namespace devbox::config {

/// The JSON Schema (draft 7) of the file that a layer of `origin` is read from.
std::string json_schema(Origin origin);

}  // namespace devbox::config
