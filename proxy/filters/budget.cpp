#include "proxy/filters/budget.hpp"

#include "proxy/http/relay.hpp"

namespace devbox::proxy {
namespace {

class Budget final : public Filter, HttpStream {
 public:
  Budget(Request& request, Budgets::Meter meter) : request_(request), meter_(std::move(meter)) {}

  // The head is paid for even if no origin takes it, since the lookup of its host leaves anyway.
  Task<Next> before_send(const Permit&) override {
    const std::size_t head = head_size({.kind = Part::head, .message = &request_.head});
    const std::uint64_t body = std::min(request_.head.length.value_or(0), UINT64_MAX - head);
    if (head + body > meter_.left()) {
      request_.record.fail(meter_.refusal(head + body));
    } else {
      // Or uploads side by side would all be cut, where some of them fit.
      meter_.take(head + body);
      prepaid_ = body;
      client_ = std::exchange(request_.downstream, static_cast<HttpStream*>(this));
    }
    co_return Next::forward;
  }

  void after_reply() override {
    over_ = true;
    meter_.give_back(std::exchange(prepaid_, 0));
  }

 private:
  Part receive() override {
    if (over_) return client_->receive();
    if (cut_) return refuse();
    Part part = client_->receive();
    if (part.kind == Part::end) {
      const std::size_t trailers = head_size(part);
      if (meter_.take(trailers) < trailers) return refuse();
    } else if (part.kind == Part::data) {
      const std::size_t paid = std::min<std::uint64_t>(prepaid_, part.bytes.size());
      prepaid_ -= paid;
      const std::size_t taken = paid + meter_.take(part.bytes.size() - paid);
      cut_ = taken < part.bytes.size();
      if (taken == 0) return refuse();
      part.bytes = part.bytes.substr(0, taken);
    }
    return part;
  }

  void send(const Part& part) override { client_->send(part); }
  Io flush() override { return client_->flush(); }

  Part refuse() {
    request_.record.fail(meter_.refusal());
    return {.kind = Part::failed, .failure = &*request_.record.failure()};
  }

  Request& request_;
  Budgets::Meter meter_;
  HttpStream* client_ = nullptr;
  std::uint64_t prepaid_ = 0;
  bool cut_ = false;
  bool over_ = false;
};

}  // namespace

std::unique_ptr<Filter> budget_filter(Request& request) {
  Budgets::Meter meter = request.record.services().budgets.meter_for(request.record.destination());
  if (meter.empty()) return nullptr;
  return std::make_unique<Budget>(request, std::move(meter));
}

}  // namespace devbox::proxy
