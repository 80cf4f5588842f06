#pragma once

#include "runtime/plan/plan.hpp"

namespace devbox::runtime {

/// The plan for people, with the back end's command and the ruleset, and no variable's value.
std::string describe(const RunPlan& plan, const sandbox::FilePlan& files);

}  // namespace devbox::runtime
