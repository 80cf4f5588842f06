#include "audit/writer.hpp"

#include "audit/capture.hpp"
#include "audit/flood_gate.hpp"
#include "audit/json_text.hpp"
#include "audit/log_file.hpp"
#include "audit/redact.hpp"
#include "audit/time.hpp"
#include "config/limits.hpp"
#include "sys/error.hpp"

namespace devbox::audit {
namespace {

constexpr std::size_t text_bytes = config::limits::logged_text_bytes;

/// Leaves out an empty value, and ends one that is cut with an ellipsis.
void add_text(JsonObject& line, std::string_view name, std::string_view value) {
  if (value.empty()) return;
  std::string& out = line.key(name) += '"';
  append_escaped(out, value.substr(0, text_bytes));
  out += value.size() > text_bytes ? "\\u2026\"" : "\"";
}

void add_number(JsonObject& line, std::string_view name, std::uint64_t value) {
  if (value != 0) line.number(name, value);
}

void add_decision(JsonObject& line, const auto& source) {
  add_text(line, "rule", source.rule);
  add_text(line, "reason", source.reason);
  add_text(line, "detail", source.detail);
}

void add_result(JsonObject& line, const Outcome& outcome) {
  add_text(line, "address", outcome.address);
  add_number(line, "status", static_cast<std::uint64_t>(outcome.status));
  add_number(line, "bytes_up", outcome.bytes_up);
  add_number(line, "bytes_down", outcome.bytes_down);
  line.thousandths("duration_ms", outcome.duration_us);
}

}  // namespace

struct Writer::State {
  explicit State(const sys::Path& path) : file(path) {}

  std::string_view censored(std::string_view text, std::string& copy) const {
    if (!censor || text.empty()) return text;
    censor(copy = text);
    return copy;
  }

  /// `attempt` with texts that are fit to store, and valid until the next call.
  Attempt redacted(Attempt attempt) {
    attempt.method = censored(attempt.method, copies.method);
    attempt.host = censored(attempt.host, copies.host);
    attempt.target = censored(attempt.target, copies.target);
    attempt.detail = censored(attempt.detail, copies.detail);
    if (censor && attempt.process != nullptr) {
      censor((copies.process = *attempt.process).command);
      attempt.process = &copies.process;
    }
    target.clear();
    append_redacted_target(target, attempt.target);
    attempt.target = std::string_view(target).substr(0, text_bytes + 1);
    return attempt;
  }

  /// Starts a record in `out`. Readers count on `id` being its first key.
  static JsonObject open_record(std::string& out, Id id, const Attempt& attempt, Time time) {
    JsonObject line(out);
    line.number("id", id).time("time", time);
    line.text("decision", attempt.allowed ? "allow" : "deny");
    add_decision(line, attempt);
    line.text("protocol", config::name(attempt.protocol));
    add_text(line, "method", attempt.method);
    add_text(line, "host", attempt.host);
    add_number(line, "port", attempt.port);
    add_text(line, "path", attempt.target);
    if (attempt.process != nullptr) {
      JsonObject process(line.key("process"));
      process.number("pid", static_cast<std::uint64_t>(attempt.process->pid));
      add_text(process, "command", attempt.process->command);
      process.close();
    }
    return line;
  }

  Capture& capture_of(Id id) {
    return captures.try_emplace(id, capture_headers, capture_body_bytes).first->second;
  }

  LogFile file;
  Censor censor;
  struct {
    std::string method, host, target, detail;
    Process process;
  } copies;
  bool capture_headers = false;
  std::size_t capture_body_bytes = 0;
  std::unordered_map<Id, Capture> captures;
  Id last_id = 0;
  std::string target;
  FloodGate gate{[this](const Attempt& shared, std::uint64_t count) {
    JsonObject line = open_record(file.pending(), ++last_id, shared, now());
    add_result(line, {});
    line.number("count", count).close_line();
  }};
};

Writer::Writer(const std::string& directory, const std::string& run, const RunInfo& info)
    : state_(std::make_unique<State>(sys::Path(directory) / (run + log_extension))) {
  JsonObject header(state_->file.pending());
  header.number("devbox_log", format_version).text("run", run).time("time", now());
  add_text(header, "command", info.command);
  add_text(header, "profile", info.profile);
  header.texts("profile_rules", info.profile_rules);
  header.close_line();
  if (!flush()) {
    sys::throw_errno("cannot write the log in " + directory);
  }
}

Writer::~Writer() {
  state_->gate.report_all();
  std::ignore = flush();
}

Writer::Id Writer::begin(const Attempt& attempt) {
  State::open_record(state_->file.pending(), ++state_->last_id, state_->redacted(attempt), now())
      .close_line();
  return state_->last_id;
}

void Writer::end(Id id, const Outcome& outcome) {
  JsonObject line(state_->file.pending());
  line.number("end", id);
  if (outcome.refused) line.text("decision", "deny");
  Outcome stored = outcome;
  stored.detail = state_->censored(outcome.detail, state_->copies.detail);
  add_decision(line, stored);
  add_result(line, stored);
  if (const auto capture = state_->captures.extract(id)) {
    capture.mapped().append_json(line.key("capture"), state_->censor);
  }
  line.close_line();
}

void Writer::whole(const Attempt& attempt, const Outcome& outcome) {
  Attempt merged = attempt;
  if (outcome.refused) merged.allowed = false;
  if (!outcome.rule.empty()) merged.rule = outcome.rule;
  if (!outcome.reason.empty()) merged.reason = outcome.reason;
  if (!outcome.detail.empty()) merged.detail = outcome.detail;
  merged = state_->redacted(merged);

  const Time time = now();
  state_->gate.advance(time);
  std::string& out = state_->file.pending();
  const std::size_t start = out.size();
  JsonObject line = State::open_record(out, state_->last_id + 1, merged, time);
  add_result(line, outcome);
  line.close_line();
  if (merged.allowed || state_->gate.admit(merged, out.size() - start, time)) {
    ++state_->last_id;
  } else {
    out.resize(start);
  }
}

void Writer::set_censor(Censor censor) { state_->censor = std::move(censor); }

void Writer::set_capture(bool headers, std::size_t body_bytes) {
  state_->capture_headers = headers;
  state_->capture_body_bytes = body_bytes;
}

bool Writer::captures() const { return state_->capture_headers || state_->capture_body_bytes > 0; }

void Writer::capture_field(Id id, Side side, std::string_view name, std::string_view value) {
  if (captures()) state_->capture_of(id).add_field(side, name, value);
}

void Writer::capture_body(Id id, Side side, std::string_view bytes) {
  if (captures()) state_->capture_of(id).add_body(side, bytes);
}

bool Writer::flush() {
  state_->gate.advance(now());
  return state_->file.flush();
}

}  // namespace devbox::audit
