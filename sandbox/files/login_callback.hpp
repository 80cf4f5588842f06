#pragma once

#include <cstdint>
#include <functional>

#include "sandbox/files/plan.hpp"

/// Lets an agent that expects to open a browser finish its login in the host's. devbox opens no
/// page itself: a login page can redirect to the callback, and so to a page of the sandbox's.
namespace devbox::sandbox {

class Layout;

void add_login_callback(Layout& layout, const config::Settings& settings,
                        const FileRequest& request);

/// What tells the port of the login that was begun last, or 0. The sandbox can make it say any.
/// Empty if the run's agent has no such login. No command has run yet below `root`.
std::function<std::uint16_t()> watch_login_callback(const config::Settings& settings,
                                                    const sys::Path& root);

}  // namespace devbox::sandbox
