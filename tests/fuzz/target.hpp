#pragma once

#include <source_location>
#include <string_view>

namespace devbox::fuzz {

/// Each target defines this. It returns unless `input` shows a fault.
void examine(std::string_view input);

/// Ends the process unless `holds`.
void require(bool holds, std::source_location where = std::source_location::current());

/// Takes the first line off `input`.
std::string_view take_line(std::string_view& input);

}  // namespace devbox::fuzz
