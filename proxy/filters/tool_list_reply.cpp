#include "proxy/filters/tool_list_reply.hpp"

#include <utility>

#include "config/limits.hpp"
#include "sys/text.hpp"

namespace devbox::proxy {

using Format = operations::ToolListEditor::Format;

ToolListReply::ToolListReply(Request& request)
    : record_(request.record),
      client_(*std::exchange(request.downstream, static_cast<HttpStream*>(this))),
      memory_(record_.services().held_bytes) {
  request.head.fields.erase("Accept-Encoding");
  request.head.fields.add("Accept-Encoding", "identity");
}

void ToolListReply::send(const Part& part) {
  if (part.kind == Part::head) return send_head(*part.message);
  if (!editor_ || part.kind == Part::failed) return client_.send(part);
  if (overflowed_) return;
  const std::string passed = part.kind == Part::end ? editor_->finish() : editor_->feed(part.bytes);
  if (!passed.empty()) client_.send({.kind = Part::data, .bytes = passed});
  if (part.kind == Part::end) client_.send(part);
  overflowed_ = !memory_.resize(editor_->held_bytes());
  if (overflowed_) record_.fail(too_much_held());
}

void ToolListReply::send_head(Head head) {
  const std::string type = sys::lowercase(head.fields.find("Content-Type").value_or(""));
  const bool is_json = type.starts_with("application/json");
  if (head.status == 200 && head.has_body && !head.fields.find("Content-Encoding") &&
      (is_json || type.starts_with("text/event-stream"))) {
    editor_.emplace(is_json ? Format::json : Format::events,
                    [this](std::string_view tool) { return keeps(tool); });
    head.length.reset();
    head.fields.erase("ETag");
  }
  client_.send({.kind = Part::head, .message = &head});
}

bool ToolListReply::keeps(std::string_view tool) {
  const Setup& setup = record_.services().setup;
  const std::string word = config::operation_word("tool", tool);
  config::Access call = record_.access();
  call.method = "POST";
  call.operations = config::Operations::named(word, call.method);
  const config::Verdict verdict = setup.policy->evaluate(call);
  const bool may_be_approved = verdict.reason == config::Reason::no_rule && setup.decide_unknown;
  if (verdict.operation.empty() || may_be_approved) return true;
  if (withheld_.size() < config::limits::logged_text_bytes) {
    withheld_.append(withheld_.empty() ? "left out of the list: " : " ").append(word);
    record_.note("tools_withheld", withheld_);
  }
  return false;
}

}  // namespace devbox::proxy
