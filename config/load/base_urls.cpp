#include "config/load/base_urls.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>

#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::config {
namespace {

bool is_loopback(const Host& host) {
  return host.text() == "localhost" ||
         (host.address() && special_kind(*host.address()) == "loopback");
}

/// The error never quotes the URL, which may hold a password.
Rule read_url(const std::string& variable, std::string_view url) try {
  Rule rule = Rule::parse(url);
  const bool web = rule.scheme == Rule::Scheme::https || rule.scheme == Rule::Scheme::http;
  if (!web || rule.subdomains || !rule.methods.empty()) throw sys::Error("not a URL");
  return rule;
} catch (const sys::Error&) {
  throw sys::Error(variable + " is not an http:// or https:// URL without a user or password",
                   "correct it, or unset it");
}

/// The members that add `site` to those of `credentials` that go to `usual`.
template <typename Credential>
std::string rebound(const std::vector<Credential>& credentials, const std::string& usual,
                    const std::string& site) {
  std::vector<std::string> members;
  for (const Credential& credential : credentials) {
    const auto is_usual = [&](const Rule& rule) { return rule.host.text() == usual; };
    if (std::ranges::none_of(credential.hosts, is_usual)) continue;
    members.push_back(fmt::format(R"({}: {{"hosts": [{}]}})", json_string(credential.name), site));
  }
  return fmt::format("{}", fmt::join(members, ", "));
}

std::string layer_text(const Json& entry, Rule api, const Settings& settings) {
  const bool secure = api.scheme == Rule::Scheme::https;
  const std::string site =
      json_string(fmt::format("{}:{}", api.host.url_text(), api.port.value_or(secure ? 443 : 80)));
  std::string text = fmt::format(R"({{"env": {{"pass": [{}]}}, "model_hosts": [{}],)",
                                 json_string(entry.name), site);
  // A port of the host opens only when the user names it as one.
  if (is_loopback(api.host)) return text + "}";
  api.path += api.path.ends_with('/') ? "**" : "/**";
  text += fmt::format(R"("network": {{"allow": [{}]}},)", json_string(api.canonical()));
  if (!secure) return text + "}";
  return text + fmt::format(R"("secrets": {{{}}}, "logins": {{{}}}}})",
                            rebound(settings.secrets, entry.text, site),
                            rebound(settings.logins, entry.text, site));
}

}  // namespace

std::vector<Document> base_url_layers(const Document& profile, const Settings& settings) {
  std::vector<Document> layers;
  const Json* table = profile.root().find("base_urls");
  if (table == nullptr) return layers;
  for (const Json& entry : table->items) {
    const char* url = std::getenv(entry.name.c_str());
    if (url == nullptr || sys::trim(url).empty()) continue;
    layers.emplace_back(fmt::format("{} with ${}", profile.name(), entry.name),
                        layer_text(entry, read_url(entry.name, url), settings));
  }
  return layers;
}

void note_closed_base_urls(Settings& settings) {
  for (const Rule& api : settings.model_hosts) {
    if (!is_loopback(api.host) || !api.port) continue;
    if (std::ranges::count(settings.network.host_ports, *api.port) > 0) continue;
    settings.notes.push_back(fmt::format(
        "the agent's base URL is the host's port {0}, which is closed: run with --host-port {0}",
        *api.port));
  }
}

}  // namespace devbox::config
