#include "proxy/filters/capture.hpp"

#include "proxy/forward/read_ahead.hpp"

namespace devbox::proxy {
namespace {

using audit::Side;

class Capture final : public Filter, HttpStream {
 public:
  explicit Capture(Request& request)
      : request_(request), log_(*request.record.services().setup.log) {}

  Task<Next> before_send(const Permit& permit) override {
    id_ = permit.log_id();
    copy(Side::request, request_.head);
    // A later filter may answer without taking the body from the stream.
    if (request_.body != nullptr && !request_.body->text().empty())
      log_.capture_body(id_, Side::request, request_.body->text());
    client_ = std::exchange(request_.downstream, static_cast<HttpStream*>(this));
    co_return Next::forward;
  }

 private:
  Part receive() override {
    const Part part = client_->receive();
    if (request_.body == nullptr) copy(Side::request, part);
    return part;
  }

  void send(const Part& part) override {
    copy(Side::response, part);
    client_->send(part);
  }

  Io flush() override { return client_->flush(); }

  void copy(Side side, const Head& head) {
    for (const auto [name, value] : head.fields) log_.capture_field(id_, side, name, value);
  }

  void copy(Side side, const Part& part) {
    if (part.kind == Part::head && !part.message->is_interim()) copy(side, *part.message);
    if (part.kind == Part::data) log_.capture_body(id_, side, part.bytes);
  }

  Request& request_;
  audit::Writer& log_;
  audit::Writer::Id id_ = 0;
  HttpStream* client_ = nullptr;
};

}  // namespace

std::unique_ptr<Filter> capture_filter(Request& request) {
  if (request.record.client().internal) return nullptr;
  return std::make_unique<Capture>(request);
}

}  // namespace devbox::proxy
