#pragma once

#include <string>
#include <string_view>

namespace devbox::certs {

/// An NSS `cert9.db`, as Chromium reads it, that trusts the run's authority to vouch for servers.
std::string nss_store(std::string_view authority_pem);

}  // namespace devbox::certs
