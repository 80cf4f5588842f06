#include "proxy/cache/rules.hpp"

#include <algorithm>
#include <array>

#include "config/discover/public_registries.hpp"
#include "proxy/packages/url.hpp"
#include "sys/text.hpp"

namespace devbox::proxy::cache {
namespace {

using Text = std::string_view;

template <typename List>
bool is_among(Text word, const List& list) {
  return std::ranges::any_of(list,
                             [&](Text each) { return sys::equals_ignoring_case(word, each); });
}

/// /v2/NAME/blobs/sha256:DIGEST, of the OCI distribution specification.
Text layer_digest(Text target) {
  constexpr Text mark = "/blobs/sha256:";
  const std::size_t at = target.starts_with("/v2/") ? target.rfind(mark) : Text::npos;
  const Text digest = at == Text::npos ? "" : target.substr(at + mark.size());
  return digest.size() == 64 && digest.find_first_not_of("0123456789abcdef") == Text::npos ? digest
                                                                                           : "";
}

/// .../ARTIFACT/VERSION/ARTIFACT-VERSION..., and so no maven-metadata.xml.
bool is_maven_release(Text target) {
  const auto parts = sys::split(target, '/');
  if (parts.size() < 5 || target.find("SNAPSHOT") != Text::npos) return false;
  const auto last = parts.rbegin();
  return last[0].starts_with(std::string(last[2]) + '-' + std::string(last[1]));
}

/// The proxy takes these two for exact versions only (go.dev/ref/mod, "GOPROXY protocol").
bool is_go_module(Text target) {
  return target.find("/@v/v") != Text::npos &&
         (target.ends_with(".zip") || target.ends_with(".mod"));
}

bool is_package_file(std::span<const config::Registry> registries, const config::Host& host,
                     std::uint16_t port, Text target) {
  // A wheel's metadata is as lasting as the wheel (PEP 658).
  if (constexpr Text ending = ".metadata"; target.ends_with(ending))
    target.remove_suffix(ending.size());
  const auto url = packages::identify(registries, host, port, target).url;
  return url && url->kind == packages::PackageUrl::Kind::file;
}

}  // namespace

bool asks_for_whole(const Head& request) {
  for (const Field field : request.fields) {
    const std::string name = sys::lowercase(field.name);
    if (name == "range" || name.starts_with("if-")) return false;
  }
  return request.method == "GET" && !request.has_body && !request.websocket;
}

std::optional<Immutable> immutable_file(std::span<const config::Registry> registries,
                                        const config::Host& host, std::uint16_t port,
                                        const Head& request) {
  const Text target = request.target;
  const Text family = port == 443 ? config::public_family_of(host.text()) : "";
  Immutable file{.by_registry = (family == "maven" && is_maven_release(target)) ||
                                (family == "go" && is_go_module(target)),
                 .digest = std::string(layer_digest(target))};
  if (!file.by_registry && file.digest.empty()) {
    if (!is_package_file(registries, host, port, target)) return std::nullopt;
    file.by_registry = !family.empty();
  }
  // A query may be a signature.
  if (target.find('?') != Text::npos || !asks_for_whole(request)) return std::nullopt;
  return file;
}

bool is_anonymous(const Fields& request) {
  static constexpr std::array usual{"accept",
                                    "accept-charset",
                                    "accept-encoding",
                                    "accept-language",
                                    "cache-control",
                                    "cache-store",
                                    "docker-distribution-api-version",
                                    "expires",
                                    "npm-auth-type",
                                    "npm-command",
                                    "npm-in-ci",
                                    "npm-scope",
                                    "npm-session",
                                    "pacote-integrity",
                                    "pacote-pkg-id",
                                    "pacote-req-type",
                                    "pacote-version",
                                    "pragma",
                                    "referer",
                                    "sec-fetch-mode",
                                    "te",
                                    "user-agent"};
  for (const Field field : request) {
    if (!is_among(field.name, usual)) return false;
  }
  return true;
}

Fields neutral_fields() {
  Fields fields;
  fields.add("User-Agent", "devbox");
  fields.add("Accept", "*/*");
  fields.add("Accept-Encoding", "identity");
  return fields;
}

bool may_keep(const Immutable& file, const Head& reply) {
  if (reply.status != 200 || reply.until_close || reply.fields.find("Content-Encoding"))
    return false;
  bool lasts = file.by_registry || !file.digest.empty();
  for (const Field field : reply.fields) {
    // A gateway's page that asks to log in may come with this status.
    if (sys::equals_ignoring_case(field.name, "Content-Type") &&
        sys::lowercase(field.value).starts_with("text/html")) {
      return false;
    }
    // A hit also goes to a client that has a login.
    if (sys::equals_ignoring_case(field.name, "Vary") &&
        (has_token(field.value, "Authorization") || has_token(field.value, "Cookie") ||
         has_token(field.value, "*"))) {
      return false;
    }
    if (!sys::equals_ignoring_case(field.name, "Cache-Control")) continue;
    if (has_token(field.value, "no-store") || has_token(field.value, "private")) return false;
    lasts = lasts || has_token(field.value, "immutable");
  }
  return lasts;
}

}  // namespace devbox::proxy::cache
