#include "audit/writer.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "audit/capture.hpp"
#include "audit/denial_limiter.hpp"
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

void add_process(JsonObject& line, int pid, std::string_view command) {
  JsonObject process(line.key("process"));
  process.number("pid", static_cast<std::uint64_t>(pid));
  add_text(process, "command", command);
  process.close();
}

void add_decision(JsonObject& line, const auto& source) {
  add_text(line, "rule", source.rule);
  add_text(line, "reason", source.reason);
  add_text(line, "detail", source.detail);
}

void add_traffic(JsonObject& line, const Outcome& outcome) {
  add_text(line, "address", outcome.address);
  add_number(line, "status", static_cast<std::uint64_t>(outcome.status));
  add_number(line, "head_bytes_up", outcome.head_bytes_up);
  add_number(line, "bytes_up", outcome.bytes_up);
  add_number(line, "bytes_down", outcome.bytes_down);
}

void add_result(JsonObject& line, const Outcome& outcome) {
  add_traffic(line, outcome);
  line.thousandths("duration_ms", outcome.duration_us);
}

/// What the requests of one total have in common, as the members of a record after its time.
std::string shared_members(const Attempt& attempt) {
  std::string members;
  JsonObject object(members);
  object.text("decision", attempt.allowed ? "allow" : "deny");
  add_text(object, "rule", attempt.rule);
  add_text(object, "reason", attempt.reason);
  object.text("protocol", config::name(attempt.protocol));
  add_text(object, "host", attempt.host);
  add_number(object, "port", attempt.port);
  members[0] = ',';
  return members;
}

/// Set in the id of an attempt that was begun while the log was short of room.
constexpr Writer::Id deferred_bit = 1ULL << 62;
constexpr std::size_t most_totals = 1000;
/// Room for several rounds of that many totals.
constexpr std::uint64_t least_reserve_bytes = 1 << 20;

}  // namespace

struct Writer::State {
  struct Total {
    std::uint64_t count = 0;
    Outcome traffic;
  };
  /// An attempt that joins a total if it ends before the next `write_counts`.
  struct Deferred {
    Total* total;
    std::string members;
    Id id = 0;  ///< Set once it has a line of its own.
  };

  struct FileTotal {
    std::uint64_t waiting = 0;
    std::uint64_t written = 0;
  };

  State(const sys::Path& path, const Event& start, std::uint64_t most)
      : file(path, start), max_bytes(most == 0 ? UINT64_MAX : most) {}

  bool is_short_of_room() const { return file.size() >= max_bytes / 2; }
  bool is_full() const { return file.size() >= max_bytes; }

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
    attempt.operation = censored(attempt.operation, copies.operation);
    if (censor && attempt.process != nullptr) {
      censor((copies.process = *attempt.process).command);
      attempt.process = &copies.process;
    }
    target.clear();
    append_redacted_target(target, attempt.target);
    attempt.target = std::string_view(target).substr(0, text_bytes + 1);
    return attempt;
  }

  /// Starts the next record. Readers count on `id` being its first key.
  JsonObject open_record() {
    JsonObject line(file.pending());
    line.number("id", ++last_id).time("time", now());
    return line;
  }

  static void add_attempt(JsonObject& line, const Attempt& attempt) {
    line.text("decision", attempt.allowed ? "allow" : "deny");
    add_decision(line, attempt);
    line.text("protocol", config::name(attempt.protocol));
    add_text(line, "method", attempt.method);
    add_text(line, "host", attempt.host);
    add_number(line, "port", attempt.port);
    add_text(line, "path", attempt.target);
    add_text(line, "operation", attempt.operation);
    if (attempt.process != nullptr)
      add_process(line, attempt.process->pid, attempt.process->command);
  }

  /// Null if `attempt` needs a line of its own: it is the first of its kind, or there are too many
  /// kinds. A full log has no such line to give.
  Total* total_for(const Attempt& attempt) {
    std::string members = shared_members(attempt);
    if (const auto found = totals.find(members); found != totals.end()) return &found->second;
    const bool has_place = totals.size() < most_totals;
    if (!is_full()) {
      if (has_place) totals[members];
      return nullptr;
    }
    if (has_place) return &totals[members];
    return &totals[shared_members(
        {.allowed = false, .reason = attempt.reason, .protocol = attempt.protocol, .host = "*"})];
  }

  void add_to(Total& total, const Outcome& outcome, std::uint64_t count = 1) {
    has_totals = true;
    total.count += count;
    total.traffic.head_bytes_up += outcome.head_bytes_up;
    total.traffic.bytes_up += outcome.bytes_up;
    total.traffic.bytes_down += outcome.bytes_down;
  }

  Id id_in_log(Deferred& attempt) {
    if (attempt.id == 0) {
      open_record();
      file.pending() += attempt.members;
      attempt.id = last_id;
    }
    return attempt.id;
  }

  void write_count(const Attempt& shared, std::uint64_t count) {
    if (is_full()) return add_to(*total_for(shared), {}, count);
    JsonObject line = open_record();
    add_attempt(line, shared);
    add_result(line, {});
    line.number("count", count).close_line();
  }

  void write_totals() {
    if (!std::exchange(has_totals, false)) return;
    for (auto& [members, total] : totals) {
      if (total.count == 0) continue;
      JsonObject line = open_record();
      file.pending() += members;
      add_result(line, std::exchange(total.traffic, {}));
      line.number("count", std::exchange(total.count, 0)).close_line();
    }
  }

  /// Returns about how many bytes it takes.
  std::size_t write_file(const FileAccess& access) {
    const std::size_t start = file.pending().size();
    JsonObject line(file.pending());
    line.number("file", ++last_file).time("time", Time(access.time));
    line.text("action", file_actions.at(static_cast<std::size_t>(access.action)));
    add_text(line, "path", censored(access.path, copies.target));
    add_text(line, "from", censored(access.from, copies.target));
    add_number(line, "count", access.count);
    if (access.pid != 0 || !access.command.empty())
      add_process(line, access.pid, censored(access.command, copies.process.command));
    line.close_line();
    return file.pending().size() - start + Chain::usual_bytes;
  }

  void write_file_total(FileAction action) {
    FileTotal& total = file_totals.at(static_cast<std::size_t>(action));
    if (total.waiting == 0) return;
    write_file({.time = now().time_since_epoch(), .action = action, .count = total.waiting});
    total.written += std::exchange(total.waiting, 0);
  }

  Capture& capture_of(Id id) {
    return captures.try_emplace(id, capture_headers, capture_body_bytes).first->second;
  }

  LogFile file;
  std::uint64_t max_bytes;
  std::map<std::string, Total> totals;
  bool has_totals = false;
  std::map<Id, Deferred> deferred;
  Id last_deferred = deferred_bit;
  Censor censor;
  struct {
    std::string method, host, target, detail, operation;
    Process process;
  } copies;
  bool capture_headers = false;
  std::size_t capture_body_bytes = 0;
  std::unordered_map<Id, Capture> captures;
  Id last_id = 0;
  Id last_file = 0;
  std::uint64_t change_bytes = 0;  ///< Of the records of writes, removals and renames.
  std::uint64_t guard_bytes = 0;   ///< Of the other file records.
  std::array<FileTotal, file_actions.size()> file_totals;
  std::string target;
  DenialLimiter limiter{std::bind_front(&State::write_count, this)};
};

Writer::Writer(const std::string& directory, const std::string& run, const RunInfo& info,
               std::uint64_t max_bytes)
    : state_(std::make_unique<State>(
          sys::Path(directory) / (run + log_extension),
          Event{.kind = std::string(events::start), .info = info, .run = run}, max_bytes)) {}

Writer::~Writer() {
  state_->limiter.report_all();
  state_->write_totals();
  for (std::size_t action = 0; action < file_actions.size(); ++action)
    state_->write_file_total(static_cast<FileAction>(action));
  std::ignore = flush();
}

Writer::Id Writer::begin(const Attempt& attempt) {
  const Attempt stored = state_->redacted(attempt);
  State::Total* total = state_->is_short_of_room() ? state_->total_for(stored) : nullptr;
  if (total == nullptr) {
    JsonObject line = state_->open_record();
    State::add_attempt(line, stored);
    line.close_line();
    return state_->last_id;
  }
  State::Deferred& deferred = state_->deferred[++state_->last_deferred] = {total};
  JsonObject members(deferred.members);
  State::add_attempt(members, stored);
  members.close_line();
  deferred.members[0] = ',';
  return state_->last_deferred;
}

void Writer::progress(Id id, const Outcome& so_far) {
  if ((id & deferred_bit) != 0) id = state_->id_in_log(state_->deferred.at(id));
  JsonObject line(state_->file.pending());
  add_traffic(line.number("progress", id), so_far);
  line.close_line();
}

void Writer::end(Id id, const Outcome& outcome) {
  const auto capture = state_->captures.extract(id);
  if (auto node = state_->deferred.extract(id)) {
    State::Deferred& deferred = node.mapped();
    const bool is_routine = !outcome.refused && outcome.reason.empty();
    if (deferred.id == 0 && is_routine) return state_->add_to(*deferred.total, outcome);
    id = state_->id_in_log(deferred);
  }
  JsonObject line(state_->file.pending());
  line.number("end", id);
  if (outcome.refused) line.text("decision", "deny");
  Outcome stored = outcome;
  stored.detail = state_->censored(outcome.detail, state_->copies.detail);
  add_decision(line, stored);
  add_text(line, "operation", state_->censored(outcome.operation, state_->copies.operation));
  add_result(line, stored);
  if (capture) capture.mapped().append_json(line.key("capture"), state_->censor);
  line.close_line();
}

void Writer::whole(const Attempt& attempt, const Outcome& outcome) {
  Attempt merged = attempt;
  if (outcome.refused) merged.allowed = false;
  if (!outcome.rule.empty()) merged.rule = outcome.rule;
  if (!outcome.reason.empty()) merged.reason = outcome.reason;
  if (!outcome.detail.empty()) merged.detail = outcome.detail;
  merged = state_->redacted(merged);

  if (State::Total* total = state_->is_short_of_room() ? state_->total_for(merged) : nullptr) {
    return state_->add_to(*total, outcome);
  }
  state_->limiter.advance(now());
  std::string& out = state_->file.pending();
  const std::size_t start = out.size();
  JsonObject line = state_->open_record();
  State::add_attempt(line, merged);
  add_result(line, outcome);
  line.close_line();
  if (!merged.allowed && !state_->limiter.admit(merged, out.size() - start + Chain::usual_bytes)) {
    --state_->last_id;
    out.resize(start);
  }
}

void Writer::count_denials(const Attempt& shared, std::uint64_t count) {
  state_->write_count(shared, count);
}

void Writer::record_file(const FileAccess& access) {
  // A flood of writes must not hide the read of a stand-in.
  const bool is_guard =
      access.action == FileAction::hold || access.action == FileAction::read_stand_in;
  std::uint64_t& bytes = is_guard ? state_->guard_bytes : state_->change_bytes;
  if (bytes < state_->max_bytes / 32 * (is_guard ? 1 : 3)) {
    bytes += state_->write_file(access);
    return;
  }
  // A total is written each time it has doubled, so there are never more than 64.
  State::FileTotal& total = state_->file_totals.at(static_cast<std::size_t>(access.action));
  total.waiting += std::max<std::uint64_t>(access.count, 1);
  if (total.waiting > total.written) state_->write_file_total(access.action);
}

bool Writer::has_counts() const {
  return state_->limiter.has_counts() || state_->has_totals || !state_->deferred.empty();
}

void Writer::write_counts() {
  state_->limiter.report_all();
  state_->write_totals();
  for (auto& [id, deferred] : state_->deferred) state_->id_in_log(deferred);
}

bool Writer::is_full() const { return state_->is_full(); }

bool Writer::is_exhausted() const {
  const std::uint64_t reserve = std::max(state_->max_bytes / 4, least_reserve_bytes);
  return is_full() && state_->file.size() - state_->max_bytes >= reserve;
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

bool Writer::flush() { return state_->file.flush(); }

}  // namespace devbox::audit
