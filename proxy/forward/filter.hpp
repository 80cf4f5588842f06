#pragma once

#include "proxy/admission/permit.hpp"
#include "proxy/http/http_stream.hpp"
#include "proxy/http/refusal.hpp"

namespace devbox::proxy {

class ReadAhead;

/// One routed request, as its filters see it.
struct Request {
  RequestRecord& record;
  Head& head;
  Wakeup& wakeup;
  /// The client, as the next filter sees it.
  HttpStream* downstream;
  /// The lines that an origin may serve in place of the written one. The policy must allow each.
  std::vector<RequestLine> lines = {};
  /// The whole body, if a filter has asked for it. `downstream` gives it once more.
  const ReadAhead* body = nullptr;
  RefusalFormat refusal_format = RefusalFormat::text;
};

/// One filter's part in one request. Each stage goes through the filters in the order of
/// `Services::filters`. A filter refuses by failing the record, which ends all stages.
///
/// The first stage is a `HeadFilter`. It sees the head before the policy does, and returns the
/// Filter for the other stages, or null if it has no part in them.
class Filter {
 public:
  virtual ~Filter() = default;

  /// Whether the policy has to wait for `before_policy`, which tells the record what it needs.
  virtual bool precedes_policy() const { return false; }
  virtual Task<> before_policy() { co_return; }

  /// Asked once the request is allowed by name. With a limit, the body is read whole before the
  /// request is logged, and refused if it is larger.
  virtual std::optional<std::size_t> body_limit() { return std::nullopt; }
  /// Looks at `Request::body`, if any filter has asked for it.
  virtual Task<> on_body() { co_return; }

  enum class Next { forward, answered };
  /// The last stage before the request leaves, and the only one that may put a real credential in
  /// its head. A filter that answers by itself ends all stages. One that needs the streaming body
  /// or the reply puts itself in front of `Request::downstream`.
  virtual Task<Next> before_send(const Permit& permit) = 0;

  /// The origin's reply has ended or failed. A filter that has held it back passes it on now, or
  /// fails the record.
  virtual Task<> release_reply() { co_return; }

  /// The reply is over. What the filter still passes to the client is devbox's
  /// own answer to a failure.
  virtual void after_reply() {}

  /// Whether it has told the client of `failure`, in place of devbox's usual answer.
  virtual Task<bool> answer(const Failure& /*failure*/) { co_return false; }
};

}  // namespace devbox::proxy
