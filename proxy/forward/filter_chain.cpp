#include "proxy/forward/filter_chain.hpp"

#include "proxy/http/whole_body.hpp"

namespace devbox::proxy {
namespace {

/// A client whose body has been read: gives that body once more, and then frees it.
class BodyReplay final : public HttpStream {
 public:
  BodyReplay(HttpStream& client, std::string& body)
      : client_(client), body_(body), next_(body.empty() ? Part::end : Part::data) {}

  Part receive() override {
    if (next_ == Part::blocked) return client_.receive();
    if (std::exchange(next_, Part::end) == Part::data) return {.kind = Part::data, .bytes = body_};
    next_ = Part::blocked;
    std::string().swap(body_);
    return {.kind = Part::end};
  }
  void send(const Part& part) override { client_.send(part); }
  Io flush() override { return client_.flush(); }

 private:
  HttpStream& client_;
  std::string& body_;
  Part::Kind next_;
};

}  // namespace

void FilterChain::on_head() {
  for (const HeadFilter start : request_.record.services().filters) {
    if (auto filter = start(request_)) filters_.push_back(std::move(filter));
    if (request_.record.failure()) return;
  }
}

std::optional<std::size_t> FilterChain::body_limit() {
  std::optional<std::size_t> least;
  for (const auto& filter : filters_) {
    if (const auto limit = filter->body_limit()) least = std::min(*limit, least.value_or(*limit));
  }
  return least;
}

Task<> FilterChain::on_body(std::size_t limit) {
  auto body = co_await read_whole_body(*request_.downstream, request_.head, limit, request_.wakeup);
  if (auto* failure = std::get_if<Failure>(&body)) co_return request_.record.fail(*failure);
  request_.body = std::get<std::string>(std::move(body));
  replay_ = std::make_unique<BodyReplay>(*request_.downstream, *request_.body);
  request_.downstream = replay_.get();
  for (const auto& filter : filters_) {
    if (!request_.record.failure()) co_await filter->on_body();
  }
}

Task<bool> FilterChain::before_send(const Permit& permit) {
  for (const auto& filter : filters_) {
    const Filter::Next next = co_await filter->before_send(permit);
    if (next == Filter::Next::answered || request_.record.failure()) co_return false;
  }
  co_return true;
}

void FilterChain::after_reply() {
  for (const auto& filter : filters_) filter->after_reply();
}

}  // namespace devbox::proxy
