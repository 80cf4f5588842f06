#pragma once

#include <string>

#include "proxy/operations/graphql_document.hpp"
#include "proxy/operations/outline.hpp"

namespace devbox::proxy::operations {

/// What a query's root field of GitHub's schema is about, for the fields that say so plainly:
/// "owner/repo" for `repository` and `search`, and "profile" for a `viewer` that selects only
/// scalars. Otherwise empty. `variables` may be null.
std::string github_subject(const RootField& field, const Outline* variables);

}  // namespace devbox::proxy::operations
