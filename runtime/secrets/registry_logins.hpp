#pragma once

#include <string>
#include <vector>

#include "config/policy/settings.hpp"
#include "proxy/credentials/vault/registry_access.hpp"
#include "sandbox/files/plan.hpp"

namespace devbox::runtime {

/// Reads the logins of the user's package managers into `access`, and runs their helpers. One that
/// fails goes into `files.user_setup`.
void bind_registry_logins(const config::Settings& settings, sandbox::FilePlan& files,
                          proxy::credentials::RegistryAccess& access);

}  // namespace devbox::runtime
