#include "config/load/base_urls.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "config/agents/grants.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::config {

std::vector<Document> base_url_layers(const Document& profile, const Settings& settings) {
  std::vector<Document> layers;
  const Json* table = profile.root().find("base_urls");
  if (table == nullptr) return layers;
  for (const Json& entry : table->items) {
    const char* url = std::getenv(entry.name.c_str());
    if (url == nullptr || sys::trim(url).empty()) continue;
    const auto endpoint = Endpoint::at(url);
    // The error never quotes the URL, which may hold a password.
    if (!endpoint) {
      throw sys::Error(entry.name + " is not an http:// or https:// URL without a user or password",
                       "correct it, or unset it");
    }
    AgentGrants grants(settings);
    grants.pass(entry.name);
    grants.add_model_api(*endpoint, entry.text);
    layers.push_back(grants.take_layer(fmt::format("{} with ${}", profile.name(), entry.name)));
  }
  return layers;
}

void note_closed_base_urls(Settings& settings) {
  for (const Rule& api : settings.model_hosts) {
    if (!api.port || !api.source.starts_with("profile ")) continue;
    if (const auto closed = AgentGrants(settings).closed_port({api}))
      settings.user_setup.missing("the agent's base URL", closed->why, closed->fix);
  }
}

}  // namespace devbox::config
