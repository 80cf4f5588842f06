#include "proxy/filters/internal_request.hpp"

#include "config/limits.hpp"
#include "proxy/credentials/body/scanner.hpp"
#include "proxy/forward/exchange.hpp"

namespace devbox::proxy {
namespace {

using namespace credentials;
namespace limits = config::limits;

/// Plays the client in an exchange.
class InternalClient final : public HttpStream {
 public:
  InternalClient(Client client, Message request)
      : client_(std::move(client)), request_(std::move(request)) {}

  static Task<> run(std::shared_ptr<InternalClient> self) {
    Wakeup wakeup(self->client_.services.loop);
    const Part first{.kind = Part::head, .message = &self->request_.head};
    co_await exchange(self->client_, *self, first, wakeup);
    self->done.set(true);
  }

  Part receive() override {
    const int step = received_++;
    if (step == 0) return {.kind = Part::data, .bytes = request_.body};
    return {.kind = step == 1 ? Part::end : Part::blocked};
  }

  void send(const Part& part) override {
    if (part.kind == Part::head) reply.head = *part.message;
    reply.body += part.bytes;
    whole = part.kind == Part::end;
  }

  Io flush() override {
    return reply.body.size() > limits::token_message_bytes ? Io::failed : Io::ok;
  }

  Message reply;
  bool whole = false;
  Promise<bool> done;

 private:
  Client client_;
  Message request_;
  int received_ = 0;
};

Result<Message> decoded(Message reply) {
  Watchlist nothing;
  Inspection inspection{nothing, Treatment::scrub};
  auto chosen = scanner_for(reply.head, inspection);
  if (auto* failure = std::get_if<Failure>(&chosen)) return std::move(*failure);
  BodyScanner& scanner = *std::get<0>(chosen);
  scanner.feed(std::exchange(reply.body, {}));
  scanner.finish();
  while (scanner.busy() && reply.body.size() <= limits::token_message_bytes) {
    auto bytes = scanner.take();
    if (auto* failure = std::get_if<Failure>(&bytes)) return std::move(*failure);
    reply.body += std::get<std::string_view>(bytes);
  }
  return reply;
}

}  // namespace

Task<Result<Message>> send_internal_request(Client client, Message request,
                                            const credentials::LoginLock& locks) {
  Services& services = client.services;
  client.internal = true;
  const auto sender = std::make_shared<InternalClient>(std::move(client), std::move(request));
  services.loop.spawn(InternalClient::run(sender));

  Wakeup wakeup(services.loop);
  const Deadline deadline = after(limits::token_reply_time);
  while (sender->done.peek() == nullptr && Clock::now() < deadline && !services.loop.stopping()) {
    locks.renew();
    co_await sender->done.get(wakeup, after(std::chrono::seconds(2)));
  }
  if (sender->whole) co_return decoded(std::move(sender->reply));
  co_return Failure{502, "origin_closed", "the token endpoint gave no whole reply"};
}

}  // namespace devbox::proxy
