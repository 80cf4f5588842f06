#pragma once

#include <string_view>

/// Which settings of a masked file are secret. One that is wrongly taken for a secret gets honest
/// requests refused, so a name alone is never enough.
namespace devbox::proxy::credentials {

/// Whether `text` has a long run in which digits and letters of either case take turns more often
/// than they do in names.
bool looks_random(std::string_view text);

/// Whether `value`, which is not empty, is likely to be in honest traffic even if it is a password.
bool is_ordinary(std::string_view value);

/// Whether `name` says that its value is a credential, as `API_KEY` does and `KEY_FILE` does not.
bool names_a_credential(std::string_view name);

/// Whether a setting called `name` says which or where, as `ACCOUNT_ID` and `DB_HOST` do.
bool names_an_identifier(std::string_view name);

/// Whether `value` is secret as the setting `name`, which may be empty.
bool is_secret(std::string_view name, std::string_view value);

}  // namespace devbox::proxy::credentials
