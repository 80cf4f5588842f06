#pragma once

#include "proxy/http/failure.hpp"
#include "proxy/packages/url.hpp"

namespace devbox::proxy::packages {

/// What `policy` refuses without asking the registry. The proxy, `policy check` and `policy replay`
/// all call this.
std::optional<Failure> refusal_by_name(const config::PackagePolicy& policy,
                                       const Identity& identity);

/// The refusal for a tunnel that would hide a registry's traffic from `policy`.
std::optional<Failure> refusal_of_tunnel(const config::PackagePolicy& policy,
                                         const config::Host& host, std::uint16_t port);

}  // namespace devbox::proxy::packages
