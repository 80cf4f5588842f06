#include "proxy/filters/internal_request.hpp"

#include "proxy/forward/exchange.hpp"

namespace devbox::proxy {
namespace {

/// Plays the client in an exchange.
class InternalClient final : public HttpStream {
 public:
  InternalClient(Client client, Message request, std::shared_ptr<CollectedReply> reply)
      : client_(std::move(client)),
        request_(std::move(request)),
        reply_(std::move(reply)),
        received_(request_.body.empty() ? 1 : 0) {}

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

  void send(const Part& part) override { reply_->add(part); }
  Io flush() override { return reply_->failure ? Io::failed : Io::ok; }

  Promise<bool> done;

 private:
  Client client_;
  Message request_;
  std::shared_ptr<CollectedReply> reply_;
  int received_;
};

}  // namespace

Task<> send_internal_request(Client client, Message request, std::shared_ptr<CollectedReply> reply,
                             Clock::duration time, std::function<void()> meanwhile) {
  Services& services = client.services;
  const auto sender =
      std::make_shared<InternalClient>(std::move(client), std::move(request), std::move(reply));
  services.loop.spawn(InternalClient::run(sender));

  Wakeup wakeup(services.loop);
  const Deadline deadline = after(time);
  while (sender->done.peek() == nullptr && Clock::now() < deadline && !services.loop.stopping()) {
    if (meanwhile) meanwhile();
    co_await sender->done.get(wakeup, after(std::chrono::seconds(2)));
  }
}

}  // namespace devbox::proxy
