#pragma once

#include "workspace/view/server.hpp"

namespace devbox::runtime {

/// The child's ends of its channels to devbox.
struct ViewSockets {
  sys::Descriptor orders;
  sys::Descriptor requests;
  sys::Descriptor mounts;
};

/// The life of the view's process: it confines itself and serves `mounted`.
[[noreturn]] void run_view(const workspace::Plan& plan, workspace::view::Mounted mounted,
                           ViewSockets sockets, std::chrono::nanoseconds launch);

}  // namespace devbox::runtime
