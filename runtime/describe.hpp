#pragma once

#include "runtime/plan/plan.hpp"

namespace devbox::runtime {

/// The plan for people, with bwrap's arguments and the ruleset, and no variable's value.
std::string describe(const RunPlan& plan, const sandbox::FilePlan& files);

}  // namespace devbox::runtime
