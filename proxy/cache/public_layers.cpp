#include "proxy/cache/public_layers.hpp"

#include <algorithm>

#include "proxy/encoding/form.hpp"
#include "proxy/packages/json_items.hpp"
#include "sys/digest.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::cache {
namespace {

using Text = std::string_view;

/// Of each kind. To forget them costs only a download.
constexpr std::size_t most_entries = 256;

template <typename Value>
void remember(std::map<std::string, Value>& entries, const std::string& key, Value value) {
  if (entries.size() == most_entries) entries.clear();
  entries[key] = std::move(value);
}

std::string key_of(const Destination& server, Text target) {
  return sys::sha256_hex(server.authority() + std::string(target));
}

/// Empty unless it is an HTTPS URL.
std::string key_of(Text url) {
  constexpr Text scheme = "https://";
  const std::size_t path = url.find('/', scheme.size());
  if (!url.starts_with(scheme) || path == Text::npos) return {};
  const auto server = config::Authority::parse(url.substr(scheme.size(), path - scheme.size()));
  if (!server) return {};
  return key_of({config::Protocol::https, server->host, server->port.value_or(443)},
                url.substr(path));
}

}  // namespace

void PublicLayers::add_challenge(const Destination& registry, Text challenge) {
  // Only at the start, since the scope that follows repeats what the sandbox has asked for.
  constexpr Text start = "Bearer realm=\"";
  if (!sys::equals_ignoring_case(challenge.substr(0, start.size()), start)) return;
  challenge.remove_prefix(start.size());
  remember(server_of_registry_, registry.authority(),
           key_of(challenge.substr(0, challenge.find('"'))));
}

bool PublicLayers::asks_for_token(const Destination& server, Text target) const {
  if (server_of_registry_.empty()) return false;
  for (Text query = query_of(target); !query.empty();) {
    const Text name = take_parameter(query).name;
    if (name != "service" && name != "scope") return false;
  }
  const std::string key = key_of(server, path_of(target));
  return std::ranges::any_of(server_of_registry_,
                             [&](const auto& each) { return each.second == key; });
}

void PublicLayers::add_token(const Destination& server, Text target, Text reply) {
  for (const char* name : {"token", "access_token"}) {
    const std::string token = packages::json_text(packages::json_member(reply, name));
    if (token.empty()) continue;
    remember(server_of_token_, sys::sha256_hex("Bearer " + token), key_of(server, path_of(target)));
  }
}

bool PublicLayers::is_anyones(const Destination& registry, Text authorization) const {
  const auto own = server_of_registry_.find(registry.authority());
  const auto issuer = server_of_token_.find(sys::sha256_hex(authorization));
  return own != server_of_registry_.end() && issuer != server_of_token_.end() &&
         own->second == issuer->second;
}

void PublicLayers::add_redirect(Text location, Layer layer) {
  // Stores name a layer by its digest. Any other URL is none of this registry's business.
  if (location.find(layer.digest) != Text::npos)
    remember(redirects_, key_of(location), std::move(layer));
}

std::optional<PublicLayers::Layer> PublicLayers::redirected_to(const Destination& store,
                                                               Text target) const {
  const auto found = redirects_.empty() ? redirects_.end() : redirects_.find(key_of(store, target));
  return found != redirects_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace devbox::proxy::cache
