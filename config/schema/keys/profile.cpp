#include "config/schema/key.hpp"

namespace devbox::config {

std::vector<Key> profile_keys() {
  return {
      {"credentials", Who::builtin, replaced(DEVBOX_FIELD(profile.credentials), types::boolean),
       "The profile holds credentials, so no program inside the project selects it."},
      {"system_paths", Who::builtin, added(DEVBOX_FIELD(profile.system_paths), types::word)},
      {"downloads", Who::builtin, added(DEVBOX_FIELD(profile.downloads), types::word)},
  };
}

}  // namespace devbox::config
