#include <fmt/core.h>

#include "audit/review/advice.hpp"
#include "audit/review/package_findings.hpp"
#include "audit/show/formats.hpp"
#include "audit/show/units.hpp"
#include "cli/console.hpp"
#include "cli/log_selection.hpp"
#include "cli/policy.hpp"
#include "cli/policy_limits.hpp"
#include "runtime/log/run_policies.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

struct Options {
  SelectionFlags selection;
  std::vector<std::string> file;
  bool json = false;
};

/// The requests that a draft decides differently, with repeats counted.
class Changes {
 public:
  void add(const audit::Record& record, std::string_view why) {
    constexpr std::size_t most_lines = 10'000;
    const std::string request =
        record.method + " " + origin_of(record) + record.path + " " + record.operation;
    const std::string line = fmt::format("{}  ({})", sys::trim(request), why);
    auto& counts = record.allowed ? now_denied_ : now_allowed_;
    counts[counts.size() < most_lines || counts.contains(line) ? line : "(others)"] += record.count;
  }

  void print() const {
    for (const auto& [line, count] : now_denied_) print("allow -> deny", count, line);
    for (const auto& [line, count] : now_allowed_) print("deny -> allow", count, line);
    flush_output();
  }

 private:
  static void print(std::string_view change, std::uint64_t count, const std::string& line) {
    fmt::print("{}  {:>5}x  {}\n", change, count, sys::printable(line));
  }

  std::map<std::string, std::uint64_t> now_denied_;
  std::map<std::string, std::uint64_t> now_allowed_;
};

void print_json(const audit::Record& record, std::string_view reason, std::string_view rule) {
  std::string line;
  audit::JsonObject object(line);
  add_fields(object, record);
  audit::JsonObject(object.key("draft"))
      .text("decision", record.allowed ? "deny" : "allow")
      .text("reason", reason)
      .text("rule", rule)
      .close();
  object.close_line();
  fmt::print("{}", line);
}

int replay(const Options& options) {
  const Selection selection(options.selection, runtime::Related::repository);
  const config::Locations& locations = selection.locations;
  const sys::Path file = config::expand_path(options.file[0], locations.home, locations.directory);
  if (std::error_code absent; options.file[0] == "-" || std::filesystem::is_other(file, absent)) {
    throw sys::Error("a draft cannot come from a pipe", "save it to a file, and name that");
  }
  runtime::RunPolicies drafts(locations, selection.directories, file);
  drafts.of("");  // A mistake in the draft is reported even if nothing is logged.
  Changes changes;
  LimitReplay limits;
  std::uint64_t judged = 0;
  std::uint64_t changed = 0;
  selection.read([&](const audit::Record& record) {
    const bool was_limited =
        is_package_refusal(record) || record.reason == audit::reasons::over_budget;
    const auto past =
        was_limited ? audit::PastAccess::of_any(record) : audit::PastAccess::of(record);
    // Without the address, a refusal for that address cannot be judged again.
    if (!past || (record.reason == "private_address" && record.address.empty())) return;
    const runtime::RunPolicies::Policy& draft = drafts.of(record.run);
    const config::Verdict verdict = past->judged_by(draft.rules);
    const bool learned =
        verdict.reason == config::Reason::no_rule && draft.unknown == config::Unknown::learn;
    judged += record.count;
    const bool passes = verdict.allowed || learned;
    const auto refusal = passes ? limits.refusal(record, past->access(), draft) : std::nullopt;
    if ((passes && !refusal) == record.allowed) return;
    changed += record.count;
    std::string_view reason = learned ? audit::reasons::learned : name(verdict.reason);
    if (refusal) reason = refusal->reason;
    const std::string_view rule = refusal ? refusal->rule : verdict.rule;
    if (options.json) return print_json(record, reason, rule);
    changes.add(record, sys::trim(fmt::format("{} {}", reason, rule)));
  });
  changes.print();
  say(fmt::format("{} of {} would be decided differently", changed,
                  audit::counted(judged, "logged request")));
  return 0;
}

}  // namespace

void declare_policy_replay(Command& command) {
  const auto options = std::make_shared<Options>();
  command.words("FILE", options->file, 1, 1,
                "A draft, read in place of the project's .devbox.json");
  declare_filter_flags(command, options->selection);
  command.flag("--json", options->json,
               "Print the records as JSON Lines, with the draft's verdict");
  command.example("devbox policy replay draft.json --since 7d");
  command.action([options] { return replay(*options); });
}

}  // namespace devbox::cli
