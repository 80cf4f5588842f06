#pragma once

#include <optional>

#include "config/policy/rule_index.hpp"

/// What one list of rules says of an access, in every reading of its path. Operations play no part.
namespace devbox::config {

Verdict by_rule(Reason reason, const Rule& rule);

/// The denial that `list` has for `access`. One denied reading of the path is enough.
std::optional<Verdict> find_denial(const RuleIndex& list, const Access& access);

/// What the allow rules make of `access`. Every reading of the path needs one.
Verdict find_permission(const RuleIndex& list, const Access& access);

}  // namespace devbox::config
