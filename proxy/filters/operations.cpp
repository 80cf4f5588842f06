#include "proxy/filters/operations.hpp"

#include <utility>

#include "config/limits.hpp"
#include "proxy/credentials/vault/vault.hpp"
#include "proxy/filters/tool_list_reply.hpp"
#include "proxy/forward/exchange.hpp"
#include "proxy/forward/read_ahead.hpp"
#include "proxy/operations/content.hpp"
#include "proxy/operations/git_push.hpp"
#include "proxy/operations/refusal.hpp"
#include "proxy/operations/request.hpp"

namespace devbox::proxy {
namespace {

namespace limits = config::limits;
using config::Api;
using config::ApiSet;
using namespace operations;

bool is_only_git(ApiSet apis) { return !apis.has(Api::mcp) && !apis.has(Api::graphql); }

/// Reads a request before it is decided, and refuses it in its API's own way.
class OperationCheck final : public Filter {
 public:
  OperationCheck(Request& request, ApiSet apis)
      : request_(request), record_(request.record), apis_(apis) {}

  bool precedes_policy() const override { return true; }

  Task<> before_policy() override {
    if (request_.head.has_body) {
      co_await body_.emplace(request_).read([this](std::string_view start) {
        return start.size() > limits::operation_body_bytes ||
               (is_only_git(apis_) && push_.is_in(start));
      });
    }
    if (!record_.failure()) read();
  }

  Task<Next> before_send(const Permit&) override {
    sent_ = true;
    if (may_list_tools()) tool_list_.emplace(request_);
    co_return Next::forward;
  }

  Task<bool> answer(const Failure& failure) override {
    const auto reply = sent_ ? std::nullopt : refusal_for(request_.head, found_, failure);
    if (!reply) co_return false;
    if (body_) co_await body_->skip_rest();
    record_.traffic().status = reply->status;
    send_own_reply(*request_.downstream, request_.head, failure, *reply);
    co_await drain(*request_.downstream, request_.wakeup);
    co_return true;
  }

 private:
  void read() {
    try {
      if (!request_.lines.empty()) throw Unreadable("it overrides its method or path");
      if (body_ && !is_only_git(apis_)) decode();
      found_ = read_request(apis_, request_.head, body_ ? body_->text() : "");
    } catch (const Unreadable& error) {
      found_.problem = std::string("It cannot be read: ") + error.what();
    }
    // The names go to the judge, before the leak guard has seen the body.
    if (auto* vault = record_.services().setup.vault) {
      if (auto failure = vault->watchlist().check(found_.words.text()))
        return record_.fail(*failure);
    }
    record_.set_operations(found_.operations(), found_.problem);
  }

  void decode() {
    if (!body_->is_whole()) throw body_too_large();
    if (!is_encoded(request_.head)) return;
    // So that the origin reads just what devbox has.
    body_->replace(decoded_body(request_.head, body_->text()));
    request_.head.fields.erase("Content-Encoding");
  }

  /// A list also comes on a stream that resumes another, and in the transport of 2024.
  bool may_list_tools() const {
    for (std::string_view words = found_.words.text(); !words.empty();) {
      const std::string_view word = config::take_word(words);
      if (word == "mcp:tools/list" || word == "mcp:(stream)") return true;
    }
    return false;
  }

  Request& request_;
  RequestRecord& record_;
  ApiSet apis_;
  std::optional<ReadAhead> body_;
  PushStart push_;
  Findings found_;
  std::optional<ToolListReply> tool_list_;
  bool sent_ = false;
};

/// Names an allowed request for the log, and never holds it up.
class OperationWatch final : public Filter, HttpStream {
 public:
  OperationWatch(Request& request, ApiSet apis) : request_(request), apis_(apis) {}

  Task<Next> before_send(const Permit&) override {
    client_ = std::exchange(request_.downstream, static_cast<HttpStream*>(this));
    co_return Next::forward;
  }

 private:
  Part receive() override {
    const Part part = client_->receive();
    if (done_ || (part.kind != Part::data && part.kind != Part::end)) return part;
    start_ += part.bytes.substr(0, limits::watched_body_bytes + 1 - start_.size());
    const bool is_enough = part.kind == Part::end || (is_only_git(apis_) && push_.is_in(start_));
    done_ = is_enough || start_.size() > limits::watched_body_bytes;
    if (is_enough)
      request_.record.set_operations(read_request(apis_, request_.head, start_).operations());
    if (done_) std::string().swap(start_);
    return part;
  }
  void send(const Part& part) override { client_->send(part); }
  Io flush() override { return client_->flush(); }

  Request& request_;
  ApiSet apis_;
  HttpStream* client_ = nullptr;
  std::string start_;
  PushStart push_;
  bool done_ = false;
};

}  // namespace

std::unique_ptr<Filter> operations_filter(Request& request) {
  const Destination& to = request.record.destination();
  const config::NetworkPolicy& policy = *request.record.services().setup.policy;
  config::Access access{to.protocol, to.host, to.port, request.head.method, request.head.target};
  ApiSet apis = policy.apis_at(access);
  for (const RequestLine& line : request.lines) {
    apis.bits |= policy.apis_at({to.protocol, to.host, to.port, line.method, line.target}).bits;
  }
  if (apis.empty()) {
    const auto apparent = apparent_api(request.head);
    if (!apparent || !request.lines.empty()) return nullptr;
    apis.add(*apparent);
  }
  // A hint, a question and the judge are the better for the operation too.
  if (!request.lines.empty() || !policy.evaluate(access).allowed)
    return std::make_unique<OperationCheck>(request, apis);
  const bool is_too_large = request.head.length.value_or(0) > limits::watched_body_bytes;
  if (is_too_large && !is_only_git(apis)) return nullptr;
  return std::make_unique<OperationWatch>(request, apis);
}

}  // namespace devbox::proxy
