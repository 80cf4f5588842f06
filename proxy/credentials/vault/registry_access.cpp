#include "proxy/credentials/vault/registry_access.hpp"

#include <algorithm>

#include "config/discover/excerpt.hpp"
#include "sys/base64.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::credentials {

void RegistryAccess::add(std::vector<config::Rule> requests, std::string authorization,
                         std::string_view secret) {
  // Whether the address may be dialled is the run's policy to decide.
  config::NetworkSettings settings{.mode = config::Mode::allow, .allow = std::move(requests)};
  for (const char* range : {"0.0.0.0/0", "::/0"})
    settings.private_ranges.push_back(config::AddressRange::parse(range).value());
  logins_.push_back(
      {std::make_unique<config::NetworkPolicy>(std::move(settings)), std::move(authorization)});
  watchlist_.add("a registry's login", secret, std::string(secret.size(), 'x'));
}

bool RegistryAccess::covers(const config::Host& host) const {
  return std::ranges::any_of(logins_, [&](const Login& login) {
    return login.requests->settings().allow.front().covers(host);
  });
}

bool RegistryAccess::authorize(const Destination& destination, Head& request) const {
  if (destination.protocol != config::Protocol::https || request.fields.find("Authorization"))
    return false;
  const config::Access access{destination.protocol, destination.host, destination.port,
                              request.method, request.target};
  const auto login = std::ranges::find_if(
      logins_, [&](const Login& each) { return each.requests->evaluate(access).allowed; });
  if (login == logins_.end()) return false;
  request.fields.add("Authorization", login->authorization);
  return true;
}

void drop_registry_stand_in(Head& request) {
  const auto field = request.fields.find("Authorization");
  if (!field) return;
  const std::string_view credential = field->substr(field->find(' ') + 1);
  const std::string text = std::string(credential) + sys::from_base64(credential).value_or("");
  // A project's .npmrc may name a variable that the sandbox lacks.
  if (text.find(config::registry_stand_in) != text.npos || credential.starts_with("${") ||
      sys::trim(*field) == "Bearer")
    request.fields.erase("Authorization");
}

}  // namespace devbox::proxy::credentials
