#include "proxy/filters/aws_signing.hpp"

#include <algorithm>

#include "audit/time.hpp"
#include "config/limits.hpp"
#include "proxy/credentials/aws/calls.hpp"
#include "proxy/credentials/aws/chunks.hpp"
#include "proxy/credentials/aws/echoes.hpp"
#include "proxy/credentials/vault/vault.hpp"
#include "proxy/filters/held_reply.hpp"
#include "proxy/forward/read_ahead.hpp"
#include "sys/digest.hpp"

namespace devbox::proxy {
namespace {

using namespace credentials;

constexpr std::string_view payload_field = "X-Amz-Content-Sha256";

Failure not_signed(std::string detail, std::string remedy = {}) {
  return {403, "not_signed", std::move(detail), std::move(remedy)};
}

class AwsSigning final : public Filter, HttpStream {
 public:
  AwsSigning(Request& request, aws::Claim claim, const aws::Key& key)
      : request_(request), head_(request.head), claim_(std::move(claim)), key_(key) {}

  Task<Next> before_send(const Permit& permit) override {
    std::string payload(head_.fields.find(payload_field).value_or(""));
    std::optional<Failure> failure = check_form(permit, payload);
    const bool names_call = aws::may_name_call_in_body(head_, claim_);
    const bool holds = head_.has_body && (payload.empty() || names_call);
    if (holds && !failure) {
      const bool whole =
          co_await body_.emplace(request_).read_whole(config::limits::signed_body_bytes);
      if (!whole) co_return Next::forward;
    }
    const std::string_view body = body_ ? body_->text() : "";
    if (!failure)
      failure =
          aws::check_call(permit.destination().host, head_, names_call ? body : "", claim_, key_);
    if (payload.empty()) payload = sys::sha256_hex(body);
    if (failure) {
      request_.record.fail(std::move(*failure));
      co_return Next::forward;
    }
    // First, since it changes a field.
    error_.emplace(request_, config::limits::signed_body_bytes,
                   [](Head& reply) { return reply.status >= 400; });
    aws::Signer signer(head_, claim_, key_, payload,
                       std::chrono::floor<std::chrono::seconds>(audit::now()));
    signature_ = signer.signature();
    if (payload.starts_with("STREAMING-AWS4-")) {
      chunks_.emplace(std::move(signer));
      client_ = std::exchange(request_.downstream, static_cast<HttpStream*>(this));
    }
    co_return Next::forward;
  }

  Task<> release_reply() override {
    Message* error = error_ ? error_->take() : nullptr;
    if (error == nullptr) co_return;
    aws::remove_echoes(error->body, signature_);
    co_await error_->pass_on();
  }

  void after_reply() override { chunks_.reset(); }

 private:
  std::optional<Failure> check_form(const Permit& permit, std::string_view payload) const {
    if (permit.destination().protocol != config::Protocol::https)
      return not_signed("devbox signs only what goes over HTTPS", "Use an https:// endpoint");
    if (claim_.region.empty())
      return not_signed("devbox cannot sign with SigV4a", "Use the endpoint of one region");
    if (head_.method == "TRACE" || head_.websocket || !request_.lines.empty())
      return not_signed("devbox signs no TRACE, WebSocket, or override of the method or path");
    const bool signs_chunks = payload == "STREAMING-AWS4-HMAC-SHA256-PAYLOAD" ||
                              payload == "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER";
    if (payload.starts_with("STREAMING-AWS4-") && !signs_chunks)
      return not_signed("devbox cannot sign a stream of events");
    // The chunks of a form could hide its fields.
    if (payload.starts_with("STREAMING-") && aws::may_name_call_in_body(head_, claim_))
      return not_signed("devbox signs a body in chunks only for an upload");
    return std::nullopt;
  }

  Part receive() override {
    if (!chunks_) return client_->receive();
    if (end_) return *std::exchange(end_, std::nullopt);
    const Part part = client_->receive();
    if (part.kind != Part::data && part.kind != Part::end) return part;
    auto result = part.kind == Part::end ? chunks_->finish() : chunks_->feed(part.bytes);
    if (auto* failure = std::get_if<Failure>(&result)) return refuse(std::move(*failure));
    // A chunk is held as it comes, and once more as it leaves.
    if (!memory_.resize(2 * chunks_->awaited())) return refuse(too_much_held());
    if (part.kind == Part::end) end_ = part;
    const auto bytes = std::get<std::string_view>(result);
    if (!bytes.empty()) return {.kind = Part::data, .bytes = bytes};
    request_.wakeup.notify();
    return {};
  }

  void send(const Part& part) override { client_->send(part); }
  Io flush() override { return client_->flush(); }

  Part refuse(Failure failure) {
    request_.record.fail(std::move(failure));
    return {.kind = Part::failed, .failure = &*request_.record.failure()};
  }

  Request& request_;
  Head& head_;
  aws::Claim claim_;
  const aws::Key& key_;
  std::optional<ReadAhead> body_;
  std::optional<HeldReply> error_;
  std::string signature_;
  HttpStream* client_ = nullptr;
  std::optional<aws::ChunkSigner> chunks_;
  std::optional<Part> end_;
  MemoryShare memory_{request_.record.services().held_bytes};
};

}  // namespace

std::unique_ptr<Filter> aws_signing_filter(Request& request) {
  RequestRecord& record = request.record;
  for (const Binding& binding : record.services().setup.vault->bindings(record.destination())) {
    if (binding.key == nullptr) continue;
    // A real one would work for anybody, from anywhere, for up to a week.
    if (aws::presigning_key_id(request.head.target) == binding.mark) {
      record.fail(not_signed("this URL is presigned with a stand-in key, and so is worth nothing",
                             "Send the request with an AWS client, or presign outside devbox"));
      return nullptr;
    }
    auto claim = aws::Claim::parse(request.head.fields.find("Authorization").value_or(""));
    if (!claim || claim->key_id != binding.mark) continue;
    const bool reads_xml = has_token("s3,sts,iam,sns", claim->service);
    request.refusal_format = reads_xml ? RefusalFormat::aws_xml : RefusalFormat::json;
    return std::make_unique<AwsSigning>(request, std::move(*claim), *binding.key);
  }
  return nullptr;
}

}  // namespace devbox::proxy
