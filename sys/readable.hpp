#pragma once

#include <chrono>

/// Waits for one descriptor, where a thread has nothing else to do. Its end or an error counts as
/// readable. To wait for several things, use sys/events/.
namespace devbox::sys {

/// A signal's handler starts the time anew.
bool is_readable(int fd, std::chrono::milliseconds within = {});
void await_readable(int fd);

}  // namespace devbox::sys
