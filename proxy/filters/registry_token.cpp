#include "proxy/filters/registry_token.hpp"

#include "config/limits.hpp"
#include "proxy/cache/rules.hpp"
#include "proxy/filters/collected_reply.hpp"

namespace devbox::proxy {
namespace {

class RegistryToken final : public Filter, HttpStream {
 public:
  RegistryToken(Request& request, bool asks_for_token)
      : request_(request), asks_for_token_(asks_for_token) {}

  Task<Next> before_send(const Permit&) override {
    // The earlier filters have put in the real credentials by now.
    if (asks_for_token_ && !request_.head.has_body && cache::is_anonymous(request_.head.fields))
      token_.emplace(config::limits::token_message_bytes);
    client_ = std::exchange(request_.downstream, static_cast<HttpStream*>(this));
    co_return Next::forward;
  }

 private:
  Part receive() override { return client_->receive(); }
  Io flush() override { return client_->flush(); }

  void send(const Part& part) override {
    cache::PublicLayers& layers = request_.record.services().public_layers;
    const Destination& server = request_.record.destination();
    if (part.kind == Part::head && part.message->status == 401) {
      if (const auto challenge = part.message->fields.find("WWW-Authenticate"))
        layers.add_challenge(server, *challenge);
    }
    if (token_) token_->add(part);
    if (token_ && token_->whole) {
      if (token_->message.head.status == 200)
        layers.add_token(server, request_.head.target, token_->message.body);
      token_.reset();
    }
    client_->send(part);
  }

  Request& request_;
  bool asks_for_token_;
  HttpStream* client_ = nullptr;
  std::optional<CollectedReply> token_;
};

/// Docker and podman begin with the first, containerd with the second.
bool may_get_challenge(std::string_view target) {
  return target == "/v2/" ||
         (target.starts_with("/v2/") && target.find("/manifests/") != std::string_view::npos);
}

}  // namespace

std::unique_ptr<Filter> registry_token_filter(Request& request) {
  const Destination& to = request.record.destination();
  const std::string& target = request.head.target;
  if (to.protocol != config::Protocol::https || !request.lines.empty()) return nullptr;
  const bool asks = request.record.services().public_layers.asks_for_token(to, target);
  if (!asks && !may_get_challenge(target)) return nullptr;
  return std::make_unique<RegistryToken>(request, asks);
}

}  // namespace devbox::proxy
