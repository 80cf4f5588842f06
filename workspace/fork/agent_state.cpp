#include "workspace/fork/agent_state.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <unordered_set>

#include "config/limits.hpp"
#include "sys/text.hpp"

namespace devbox::workspace::fork {
namespace {

using Json = nlohmann::ordered_json;

/// Nothing if it is deep enough to overflow the stack, or too large for a map that keeps its order.
std::optional<Json> parse_object(const std::string& text) {
  constexpr int deepest = 64;
  int values_left = 100'000;
  bool fits = true;
  const auto check = [&](int depth, Json::parse_event_t, const Json&) {
    return fits = fits && depth < deepest && --values_left > 0;
  };
  Json value = Json::parse(text, check, false);
  return fits && value.is_object() ? std::optional(std::move(value)) : std::nullopt;
}

std::string with_lines_of_both(std::string theirs, const std::string& ours) {
  const auto their_lines = sys::split(theirs, '\n');
  const std::unordered_set<std::string_view> known(their_lines.begin(), their_lines.end());
  std::string added;
  for (const std::string_view line : sys::split(ours, '\n')) {
    if (!line.empty() && !known.contains(line)) added.append(line) += '\n';
  }
  if (!added.empty() && !theirs.empty() && !theirs.ends_with('\n')) theirs += '\n';
  return theirs += added;
}

std::optional<std::string> merge(const Comparison& comparison, const Change& change) {
  if (!change.ours.is_file() || !change.theirs.is_file()) return std::nullopt;
  constexpr std::size_t limit = config::limits::fork_digest_bytes;
  const auto ours = comparison.content_of(change, limit);
  const auto theirs = comparison.host.content(change.path, change.theirs, limit);
  if (!ours || !theirs) return std::nullopt;
  for (const char* ending : {".jsonl", ".log", ".md", "history"}) {
    if (change.path.ends_with(ending)) return with_lines_of_both(*theirs, *ours);
  }
  auto both = parse_object(*theirs);
  const auto own = parse_object(*ours);
  if (!both || !own) return std::nullopt;
  both->update(*own, true);
  return both->dump(2);
}

/// A database's journal fits no other version of it.
std::string database_of(const std::string& path) {
  for (const std::string_view ending : {"-wal", "-shm", "-journal"}) {
    if (path.ends_with(ending)) return path.substr(0, path.size() - ending.size());
  }
  return path;
}

/// Each run rewrites time stamps, counters and caches.
bool is_worth_keeping(const Change& change) {
  constexpr std::uint64_t stamp_bytes = 128;
  return change.ours.size > stamp_bytes &&
         sys::lowercase(change.path).find("cache") == std::string::npos;
}

}  // namespace

bool is_agent_state(const Layer& layer, const std::string& path) {
  if (layer.kind == Layer::Kind::records) return !is_within(path, "memory");
  return layer.kind == Layer::Kind::home && (path.starts_with('.') || is_within(path, "go/pkg"));
}

void merge_agent_state(Comparison& comparison) {
  const Layer& layer = comparison.layer;
  std::unordered_set<std::string> kept;
  for (Change& change : comparison.changes) {
    if (!change.conflict || !change.objection.empty() ||
        (layer.kind != Layer::Kind::records && !is_agent_state(layer, change.path)))
      continue;
    change.conflict = false;
    if (change.is_addition() && database_of(change.path) == change.path) continue;
    change.merged = merge(comparison, change);
    if (!change.merged) kept.insert(database_of(change.path));
  }
  for (Change& change : comparison.changes) {
    if (!kept.contains(database_of(change.path))) continue;
    change.leave_out("another run has changed it");
    change.redundant = change.is_deletion() || !is_worth_keeping(change);
  }
}

}  // namespace devbox::workspace::fork
