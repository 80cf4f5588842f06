#pragma once

#include <string>

#include "config/policy/verdict.hpp"

namespace devbox::config {

/// `path`, as rules spell it, with `*` for each segment that looks like an id or a secret.
std::string without_ids(std::string_view path);

/// The rule to offer for a denied `access`: a built-in preset if one covers it, and the repository
/// alone for git's push, or its branch. Otherwise it is `plain_hint_for`.
std::string hint_for(const Access& access, bool narrow);

/// The rule for the endpoint or repository of an access that has operations, without them. Empty if
/// no rule can spell it.
std::string endpoint_for(const Access& access);

/// `rule_for`, with no id or secret in its path. If `narrow`, it names the operations too.
std::string plain_hint_for(const Access& access, bool narrow);

}  // namespace devbox::config
