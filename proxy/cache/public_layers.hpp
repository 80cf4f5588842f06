#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "proxy/http/route.hpp"

namespace devbox::proxy::cache {

/// What shows that anyone can fetch an image's layer, though its request has a token or a
/// signature. Docker Hub and ghcr.io want a token from everyone, and then redirect to a store.
class PublicLayers {
 public:
  struct Layer {
    std::string url;  ///< At its registry.
    std::string digest;
  };

  /// Notes the token server that a registry names in `challenge`, a WWW-Authenticate.
  void add_challenge(const Destination& registry, std::string_view challenge);
  /// Whether `target` asks such a server for a token, with nothing but the service and the scope.
  bool asks_for_token(const Destination& server, std::string_view target) const;
  /// Notes the token in the reply to such a request, which had no credential.
  void add_token(const Destination& server, std::string_view target, std::string_view reply);
  /// Whether `authorization` has such a token, from this registry's own server.
  bool is_anyones(const Destination& registry, std::string_view authorization) const;

  /// Notes where a registry has sent a request for `layer` that anyone could have made.
  void add_redirect(std::string_view location, Layer layer);
  std::optional<Layer> redirected_to(const Destination& store, std::string_view target) const;

 private:
  // Tokens and URLs stand here as digests, so that an origin cannot choose their size.
  std::map<std::string, std::string> server_of_registry_;
  std::map<std::string, std::string> server_of_token_;
  std::map<std::string, Layer> redirects_;
};

}  // namespace devbox::proxy::cache
