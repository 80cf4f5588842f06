#include "config/schema/key.hpp"

namespace devbox::config {

std::vector<Key> profile_keys() {
  return {
      {"credentials", Who::builtin, replaced(DEVBOX_FIELD(profile.credentials), types::boolean),
       "The profile holds credentials, so no program inside the project selects it."},
      {"share", Who::builtin, added(DEVBOX_FIELD(profile.share), types::word),
       "Paths below the home to show read-only."},
      {"preferences.*", Who::builtin,
       replaced(DEVBOX_FIELD(profile.preferences[std::string(value.name)]), types::word),
       "The settings of this file below the home that the private home starts with."},
  };
}

}  // namespace devbox::config
