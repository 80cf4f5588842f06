#pragma once

#include <string>
#include <vector>

#include "config/trust/saved_rules.hpp"

namespace devbox::runtime {

enum class Keep { in_project, in_user_config, in_live_runs };

struct RuleChange {
  std::vector<std::string> lines;  ///< What was done, then any warnings. Not inert.
  bool reached_all = true;         ///< False if a live run did not confirm it.
};

/// Saves rules and puts them in force in the live runs that they concern. Throws if nothing was
/// done.
RuleChange change_rules(config::List list, const std::vector<std::string>& typed, Keep keep,
                        const config::Locations& locations);

/// The opposite. Throws if a file lacks one of the rules, and then changes nothing.
RuleChange remove_rules(config::List list, const std::vector<std::string>& typed, Keep keep,
                        const config::Locations& locations);

/// Has the project's live runs read the network rules again. Returns what to tell the user.
std::vector<std::string> reload_live_runs(const config::Locations& locations);

}  // namespace devbox::runtime
