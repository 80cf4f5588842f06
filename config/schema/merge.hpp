#pragma once

#include <string>
#include <vector>

#include "config/schema/entry.hpp"
#include "config/schema/key.hpp"

namespace devbox::config {

/// Which sections of a layer apply.
struct Selection {
  std::vector<std::string> tools;      ///< Names under `tools`.
  std::vector<std::string> arguments;  ///< The command's, for a profile's `subcommands`.
  bool every_subcommand = false;       ///< In a shell, the user may type any.
  /// The program could be anything, so a `tools` entry that binds secrets does not apply.
  bool program_in_project = false;
};

/// Merges the keys of `layer`, then its selected sections. Lists them in `entries`, if given.
void merge_layer(Draft& draft, const Layer& layer, const Selection& selection,
                 std::vector<Entry>* entries);

/// What a layer says in all its sections, selected or not.
struct Survey {
  std::vector<Entry> entries;
  std::vector<sys::Path> targets;  ///< The real paths that it would show inside.
};

/// Throws for a mistake anywhere in the layer. Rules are most of a large file, and can be left out
/// of one that has been checked before.
enum class Rules { surveyed, skipped };
Survey survey_layer(const Layer& layer, Rules rules = Rules::surveyed);

/// Whether a layer of `origin` may set `key`.
bool may_set(Origin origin, const Key& key);

}  // namespace devbox::config
