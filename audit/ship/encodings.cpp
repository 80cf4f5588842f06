#include "audit/ship/encodings.hpp"

#include <fmt/format.h>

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

}  // namespace

std::string syslog_message(Record record, const Sender& sender, bool local) {
  constexpr int user_info = 14;
  constexpr int user_warning = 12;
  const int priority = record.allowed ? user_info : user_warning;
  std::string message = local ? fmt::format("<{}>devbox: ", priority)
                              : fmt::format("<{}>1 {} {} devbox - egress - ", priority,
                                            time_text(record.time), sender.machine);
  record.capture.clear();
  JsonObject object(message);
  add_fields(object, record);
  object.text("user", sender.user).text("project", sender.project).close();
  return message;
}

std::string otlp_record(const Record& record) {
  constexpr int info = 9;
  constexpr int warn = 13;
  const std::chrono::nanoseconds time = record.time.time_since_epoch();
  std::string json;
  JsonObject object(json);
  object.text("timeUnixNano", std::to_string(time.count()))
      .number("severityNumber", record.allowed ? info : warn)
      .text("severityText", record.allowed ? "INFO" : "WARN");
  const std::string body = fmt::format("{} {}", decision_of(record), request_text(record));
  JsonObject(object.key("body")).text("stringValue", sys::printable(body)).close();
  Attributes(object)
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
      .text("network.peer.address", record.address)
      .number("http.response.status_code", record.status)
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
