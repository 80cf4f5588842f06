#pragma once

#include "proxy/http/http_stream.hpp"
#include "proxy/io/loop.hpp"

namespace devbox::proxy {

/// Answers `Expect` in place of the origin, and takes it out of the head.
void answer_expectation(HttpStream& downstream, Head& request);
Failure body_timeout();
Failure body_over(std::size_t limit);

/// Reads the body of `request` to its end, in place of the origin: it answers `Expect` and takes
/// that out of the head. Trailers are dropped.
Task<Result<std::string>> read_whole_body(HttpStream& downstream, Head& request, std::size_t limit,
                                          Wakeup& wakeup);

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

}  // namespace devbox::proxy
