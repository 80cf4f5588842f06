#pragma once

#include "workspace/gate/services.hpp"

namespace devbox::runtime {

/// Makes the project's stand-ins, from a seed that is read now.
workspace::MakeStandIn stand_ins_of(const config::Locations& locations);

/// What a command needs to judge a profile's changes outside any run.
struct ReviewPlan {
  /// With the settings of the current directory, and the project writable.
  ReviewPlan(const config::Locations& locations, const std::string& profile);
  /// The same with these settings.
  ReviewPlan(const config::Locations& locations, const std::string& profile,
             config::Settings settings);
  ReviewPlan(const ReviewPlan&) = delete;

  workspace::Plan plan;
  workspace::Services services;
  std::vector<sys::Path> writable;  ///< By a sandbox.
};

}  // namespace devbox::runtime
