#pragma once

namespace devbox::proxy {

/// The result of a step that never waits. After `blocked`, the attached Wakeup fires when it is
/// worth trying again.
enum class Io { ok, blocked, closed, failed };

}  // namespace devbox::proxy
