#include "audit/read/line_parser.hpp"

#include <simdjson.h>

#include <charconv>
#include <cmath>

#include "audit/file_access.hpp"
#include "audit/json_text.hpp"

namespace devbox::audit {
namespace {

namespace dom = simdjson::dom;

static_assert(Line::padding >= simdjson::SIMDJSON_PADDING);

bool take(dom::element value, std::string& target) {
  std::string_view text;
  if (value.get(text) != simdjson::SUCCESS) return false;
  target.clear();
  target += text;
  return true;
}

bool take(dom::element value, std::uint64_t& target) {
  return value.get(target) == simdjson::SUCCESS;
}

bool take_time(dom::element value, Time& target) {
  std::string_view text;
  const auto time = value.get(text) == simdjson::SUCCESS ? parse_time(text) : std::nullopt;
  if (time) target = *time;
  return time.has_value();
}

bool take_decision(dom::element value, bool& allowed) {
  std::string_view text;
  if (value.get(text) != simdjson::SUCCESS || (text != "allow" && text != "deny")) return false;
  allowed = text == "allow";
  return true;
}

bool take_duration(dom::element value, std::optional<std::uint64_t>& target) {
  double ms = 0;
  if (value.get(ms) != simdjson::SUCCESS || ms < 0 || ms > 1e15) return false;
  target = static_cast<std::uint64_t>(std::llround(ms * 1000));
  return true;
}

bool take_fields(dom::element line, Record& record);

/// Sorted by first letter, as a chain of comparisons would take a third of a query's time.
bool take_field(std::string_view key, dom::element value, Record& record) {
  switch (key.empty() ? '\0' : key[0]) {
    case 'a':
      if (key == "action") return take(value, record.action);
      return key != "address" || take(value, record.address);
    case 'b':
      if (key == "bytes_up") return take(value, record.bytes_up);
      return key != "bytes_down" || take(value, record.bytes_down);
    case 'c':
      if (key == "command") return take(value, record.command);
      if (key == "capture") append_inert_json(record.capture, simdjson::minify(value));
      return key != "count" || take(value, record.count);
    case 'd':
      if (key == "decision") return take_decision(value, record.allowed);
      if (key == "duration_ms") return take_duration(value, record.duration_us);
      return key != "detail" || take(value, record.detail);
    case 'f': return key != "from" || take(value, record.from);
    case 'h':
      if (key == "head_bytes_up") return take(value, record.head_bytes_up);
      return key != "host" || take(value, record.host);
    case 'i': return key != "id" || take(value, record.id);
    case 'm': return key != "method" || take(value, record.method);
    case 'o': return key != "operation" || take(value, record.operation);
    case 'p':
      if (key == "port") return take(value, record.port);
      if (key == "path") return take(value, record.path);
      if (key == "protocol") return take(value, record.protocol);
      if (key == "process") return take_fields(value, record);
      return key != "pid" || take(value, record.pid);
    case 'r':
      if (key == "rule") return take(value, record.rule);
      return key != "reason" || take(value, record.reason);
    case 's': return key != "status" || take(value, record.status);
    case 't': return key != "time" || take_time(value, record.time);
    default: return true;
  }
}

bool take_fields(dom::element line, Record& record) {
  dom::object fields;
  if (line.get(fields) != simdjson::SUCCESS) return false;
  for (const auto [key, value] : fields) {
    if (!take_field(key, value, record)) return false;
  }
  return true;
}

}  // namespace

LineTag tag_of(std::string_view line) {
  const auto tagged = [&](std::string_view start, LineKind kind) {
    LineTag tag{kind, 0};
    if (std::from_chars(line.data() + start.size(), line.data() + line.size(), tag.number).ec !=
        std::errc()) {
      tag.kind = LineKind::damaged;
    }
    return tag;
  };
  using Start = std::pair<std::string_view, LineKind>;
  static constexpr std::array starts{
      Start{R"({"id":)", LineKind::attempt},        Start{R"({"end":)", LineKind::outcome},
      Start{R"({"progress":)", LineKind::progress}, Start{R"({"devbox_log":)", LineKind::header},
      Start{R"({"lost":)", LineKind::lost},         Start{file_line_start, LineKind::file}};
  for (const auto& [start, kind] : starts) {
    if (line.starts_with(start)) return tagged(start, kind);
  }
  const bool is_event = line.starts_with(R"({"event":)") && line.ends_with('}');
  return {is_event ? LineKind::event : LineKind::damaged, 0};
}

struct LineParser::State {
  dom::parser parser;
};

LineParser::LineParser() : state_(std::make_unique<State>()) {}

LineParser::~LineParser() = default;

bool LineParser::merge(std::string_view padded_line, Record& record) {
  dom::element line;
  if (state_->parser.parse(padded_line.data(), padded_line.size(), false).get(line) ==
          simdjson::SUCCESS &&
      take_fields(line, record)) {
    return true;
  }
  record.duration_us.reset();
  return false;
}

bool LineParser::start(std::string_view padded_line, Record& record) {
  record.clear();
  record.time = Time::min();
  const bool is_file = padded_line.starts_with(file_line_start);
  if (is_file) record.count = 0;
  return merge(padded_line, record) && record.time != Time::min() && record.is_file() == is_file &&
         (is_file || !record.protocol.empty());
}

}  // namespace devbox::audit
