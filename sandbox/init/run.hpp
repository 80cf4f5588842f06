#pragma once

namespace devbox::sandbox::init {

/// The life of the init, as process 1 with its socket at `socket_number`. Returns its exit status.
int run();

}  // namespace devbox::sandbox::init
