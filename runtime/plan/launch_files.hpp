#pragma once

#include "runtime/plan/plan.hpp"

namespace devbox::runtime {

/// As `plan_run_files`, for a launch, which holds its `image` already: a second look might not find
/// the same one. Null if the run has none.
sandbox::FilePlan plan_launch_files(const RunPlan& plan, const RunCertificates& certificates,
                                    const sandbox::Image* image);

}  // namespace devbox::runtime
