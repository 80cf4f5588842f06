#pragma once

#include <string>
#include <vector>

#include "workspace/plan.hpp"

/// What a run tells the user about undo. No line is made printable yet.
namespace devbox::workspace::undo {

/// For `Recorder::Hooks::on_loss`.
std::string cannot_keep_line(const Plan& plan, const sys::Path& path, int error);

/// Once the run has ended. Prunes the store, and names what the run has destroyed that git cannot
/// give back.
std::vector<std::string> conclude_run(const Plan& plan);

}  // namespace devbox::workspace::undo
