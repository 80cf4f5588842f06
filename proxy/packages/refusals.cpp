#include "proxy/packages/refusals.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/review/package_findings.hpp"

namespace devbox::proxy::packages {

namespace reasons = audit::reasons;

std::optional<Failure> refusal_by_name(const config::PackagePolicy& policy,
                                       const Identity& identity) {
  if (identity.ambiguous && policy.restricts()) {
    return Failure{403, std::string(reasons::package_unknown),
                   "the registry could take this request for one of several packages",
                   "Send the path without dot segments, doubled slashes or overrides"};
  }
  for (const auto* package : {identity.url ? &identity.url->package : nullptr,
                              identity.named ? &*identity.named : nullptr}) {
    const config::PackagePattern* denial =
        package != nullptr ? policy.denial_of(*package) : nullptr;
    if (denial == nullptr) continue;
    return Failure{403, std::string(reasons::package_denied),
                   fmt::format("{} is denied by {} in packages.deny ({})", package->text(),
                               denial->text, denial->source),
                   "To permit it, remove that entry", denial->text};
  }
  return std::nullopt;
}

std::optional<Failure> refusal_of_tunnel(const config::PackagePolicy& policy,
                                         const config::Host& host, std::uint16_t port) {
  const auto serves = [&](const config::Registry& registry) {
    return registry.files.is_at(host, port);
  };
  if (!policy.restricts() || std::ranges::none_of(policy.registries, serves)) return std::nullopt;
  return Failure{403, std::string(reasons::package_unknown),
                 fmt::format("a tunnel to {} would hide which packages are fetched", host.text()),
                 "Use HTTPS, with no tcp:// rule for it"};
}

}  // namespace devbox::proxy::packages
