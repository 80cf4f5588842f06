#pragma once

#include "config/schema/key.hpp"

namespace devbox::config {

/// Whether /etc/devbox/policy.json may set a key that is not its alone.
bool is_shared_with_organisation(const Key& key);

/// Throws if `value`, which is for `key`, asks for something that the organisation forbids.
void check_not_forbidden(const Draft& draft, const Key& key, const Value& value);

/// Keeps of `fs.reveal` only what cannot show a file that the organisation hides.
void keep_hidden_files_hidden(Draft& draft, const Locations& locations);

}  // namespace devbox::config
