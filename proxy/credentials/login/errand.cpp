#include "proxy/credentials/login/errand.hpp"

#include "config/limits.hpp"
#include "proxy/credentials/body/filter.hpp"
#include "proxy/exchange.hpp"

namespace devbox::proxy::credentials {
namespace {

namespace limits = config::limits;

/// Plays the client in an exchange.
class Courier final : public Leg {
 public:
  Courier(Client client, Message request)
      : client_(std::move(client)), request_(std::move(request)) {}

  static Task<> run(std::shared_ptr<Courier> self) {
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
  auto chosen = filter_for(reply.head, inspection);
  if (auto* failure = std::get_if<Failure>(&chosen)) return std::move(*failure);
  Filter& filter = *std::get<0>(chosen);
  filter.feed(std::exchange(reply.body, {}));
  filter.finish();
  while (filter.busy() && reply.body.size() <= limits::token_message_bytes) {
    auto bytes = filter.take();
    if (auto* failure = std::get_if<Failure>(&bytes)) return std::move(*failure);
    reply.body += std::get<std::string_view>(bytes);
  }
  return reply;
}

}  // namespace

Task<Result<Message>> run_errand(Client client, Message request, const LoginLock& locks) {
  Services& services = client.services;
  client.is_devbox = true;
  const auto courier = std::make_shared<Courier>(std::move(client), std::move(request));
  services.loop.spawn(Courier::run(courier));

  Wakeup wakeup(services.loop);
  const Deadline deadline = after(limits::token_reply_time);
  while (courier->done.peek() == nullptr && Clock::now() < deadline && !services.loop.stopping()) {
    locks.renew();
    co_await courier->done.get(wakeup, after(std::chrono::seconds(2)));
  }
  if (courier->whole) co_return decoded(std::move(courier->reply));
  co_return Failure{502, "origin_closed", "the token endpoint gave no whole reply"};
}

}  // namespace devbox::proxy::credentials
