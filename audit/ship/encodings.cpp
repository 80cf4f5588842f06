#include "audit/ship/encodings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "audit/json_text.hpp"
#include "audit/show/formats.hpp"
#include "sys/text.hpp"

namespace devbox::audit {
namespace {

/// OTLP's list of keys and typed values. What is empty or zero is left out.
class Attributes {
 public:
  explicit Attributes(JsonObject& parent) : out_(parent.key("attributes") += '[') {}

  Attributes& text(std::string_view key, std::string_view value) {
    return value.empty() ? *this : add(key, "stringValue", value);
  }
  Attributes& number(std::string_view key, std::uint64_t value) {
    return value == 0 ? *this : add(key, "intValue", std::to_string(value));
  }
  void close() { out_ += ']'; }

 private:
  Attributes& add(std::string_view key, std::string_view type, std::string_view value) {
    if (out_.back() != '[') out_ += ',';
    JsonObject pair(out_);
    JsonObject(pair.text("key", key).key("value")).text(type, value).close();
    pair.close();
    return *this;
  }

  std::string& out_;
};

std::string syslog_header(bool is_warning, Time time, std::string_view kind, const Sender& sender,
                          bool local) {
  constexpr int user_info = 14;
  constexpr int user_warning = 12;
  const int priority = is_warning ? user_warning : user_info;
  if (local) return fmt::format("<{}>devbox: ", priority);
  return fmt::format("<{}>1 {} {} devbox - {} - ", priority, time_text(time), sender.machine, kind);
}

void add_otlp_head(JsonObject& object, bool is_warning, Time time, std::string_view body) {
  constexpr int info = 9;
  constexpr int warn = 13;
  const std::chrono::nanoseconds since_epoch = time.time_since_epoch();
  object.text("timeUnixNano", std::to_string(since_epoch.count()))
      .number("severityNumber", is_warning ? warn : info)
      .text("severityText", is_warning ? "WARN" : "INFO");
  JsonObject(object.key("body")).text("stringValue", sys::printable(body)).close();
}

}  // namespace

std::string syslog_message(Record record, std::string_view chain, const Sender& sender,
                           bool local) {
  std::string message = syslog_header(!record.allowed, record.time, "egress", sender, local);
  record.capture.clear();
  record.project = sender.project;
  JsonObject object(message);
  add_fields(object, record);
  if (!chain.empty()) object.text("chain", chain);
  object.text("user", sender.user).close();
  return message;
}

std::string syslog_message(Event event, const Sender& sender, bool local) {
  std::string message = syslog_header(false, event.time, "event", sender, local);
  event.project = sender.project;
  JsonObject object(message);
  add_fields(object, event);
  object.text("user", sender.user).close();
  return message;
}

std::string otlp_record(const Event& event) {
  std::string json;
  JsonObject object(json);
  add_otlp_head(object, false, event.time, event.kind + " " + event_text(event));
  Attributes(object)
      .text("devbox.run", event.run)
      .text("devbox.event", event.kind)
      .text("devbox.chain", event.chain)
      .text("devbox.detail", event.detail)
      .text("devbox.mode", event.info.mode)
      .text("devbox.backend", event.info.backend)
      .text("devbox.exit", event.exit ? std::to_string(*event.exit) : "")
      .text("process.command", event.info.command)
      .close();
  object.close();
  return json;
}

std::string otlp_record(const Record& record, std::string_view chain) {
  std::string json;
  JsonObject object(json);
  add_otlp_head(object, !record.allowed, record.time,
                fmt::format("{} {}", decision_of(record), request_text(record)));
  Attributes(object)
      .text("devbox.chain", chain)
      .text("devbox.run", record.run)
      .text("devbox.decision", decision_of(record))
      .text("devbox.rule", record.rule)
      .text("devbox.reason", record.reason)
      .text("devbox.detail", record.detail)
      .text("network.protocol.name", record.protocol)
      .text("http.request.method", record.method)
      .text("server.address", record.host)
      .number("server.port", record.port)
      .text("url.path", record.path)
      .text("devbox.operation", record.operation)
      .text("network.peer.address", record.address)
      .number("http.response.status_code", record.status)
      .number("devbox.head_bytes_up", record.head_bytes_up)
      .number("devbox.bytes_up", record.bytes_up)
      .number("devbox.bytes_down", record.bytes_down)
      .number("devbox.duration_us", record.duration_us.value_or(0))
      .number("devbox.count", record.count)
      .number("process.pid", record.pid)
      .text("process.command", record.command)
      .close();
  object.close();
  return json;
}

std::string otlp_request(std::span<const std::string> records, const Sender& sender) {
  std::string resource;
  JsonObject object(resource);
  Attributes(object)
      .text("service.name", "devbox")
      .text("host.name", sender.machine)
      .text("user.name", sender.user)
      .text("devbox.project", sender.project)
      .close();
  object.close();
  return fmt::format(R"({{"resourceLogs":[{{"resource":{},"scopeLogs":)"
                     R"([{{"scope":{{"name":"devbox"}},"logRecords":[{}]}}]}}]}})",
                     resource, fmt::join(records, ","));
}

}  // namespace devbox::audit
