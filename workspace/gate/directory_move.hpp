#pragma once

#include "workspace/gate/gate.hpp"

/// Steps by which the sandbox changes the class of files without touching them. What becomes
/// guarded is taken off the host first, and comes back through the gate. They throw
/// `std::system_error` with the error that the sandbox is to get.
namespace devbox::workspace {

/// Comes before a move. Whether every file below `from` is sure to keep its class below `to`, and
/// every link may be there.
bool moves_plainly(Gate& gate, const sys::Path& from, const sys::Path& to);

/// Has `rename` move the directory `from` to `to`, and passes on its result. If a file would lose
/// its guard or its mask, the error is `EXDEV`, on which programs copy and remove.
int move_directory(Gate& gate, const sys::Path& from, const sys::Path& to,
                   const std::function<int()>& rename);

/// Comes before the entry with which git takes `directory` for a repository.
void make_repository(Gate& gate, const sys::Path& directory);

}  // namespace devbox::workspace
