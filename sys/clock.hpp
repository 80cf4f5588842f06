#pragma once

#include <chrono>

namespace devbox::sys {

/// The furthest that the clock has been seen set back since this program started.
std::chrono::nanoseconds clock_setback();

}  // namespace devbox::sys
