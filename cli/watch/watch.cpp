#include "audit/read/follower.hpp"
#include "audit/read/query.hpp"
#include "audit/review/advice.hpp"
#include "cli/log_selection.hpp"
#include "cli/watch/board.hpp"
#include "cli/watch/held_panel.hpp"
#include "cli/watch/screen.hpp"
#include "runtime/approvals/question.hpp"
#include "runtime/approvals/rule_change.hpp"
#include "runtime/control/messages.hpp"
#include "runtime/control/socket.hpp"
#include "runtime/log/run_policies.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

using audit::Record;
using config::List;

/// The rule that names the record's destination. Empty if none can.
std::string destination_of(const Record& record) {
  if (record.reason == "host_port") return "tcp://localhost:" + std::to_string(record.port);
  const auto past = audit::PastAccess::of(record);
  return past ? rule_for(past->access(), false) : "";
}

class Watch {
 public:
  explicit Watch(const SelectionFlags& flags) : selection_(flags) {}

  void run() {
    board_.project = selection_.title();
    load_history();
    for (const audit::LogDirectory& directory : selection_.directories)
      held_.follow(locations_of(directory.project));
    for (;;) {
      refresh();
      screen_.show([this](std::size_t rows, std::size_t columns) {
        return shows_held_ ? held_.draw(rows, columns) : board_.draw(rows, columns);
      });
      // A change is decided only once its diff has been drawn.
      bool is_drawn = shows_held_;
      for (const char key : screen_.keys(audit::Follower::interval)) {
        if (key == Screen::quit) return;
        shows_held_ || key == 'c' ? act_on_held(key, std::exchange(is_drawn, false)) : act_on(key);
      }
    }
  }

 private:
  void load_history() {
    std::vector<audit::RunLog> logs = selection_.filter.narrow(selection_.logs);
    // A request that is open now may come to match when it ends.
    for (audit::RunLog& log : logs) log.needle.clear();
    const auto take = [&](const Record& record) {
      if (record.finished() || !follower_.adopt(record)) add(record);
    };
    read_records(logs, take, warn_);
  }

  void add(const Record& record) {
    if (!selection_.filter.matches(record)) return;
    findings_.add(record);
    has_news_ = true;
    const auto past = record.allowed ? std::nullopt : audit::PastAccess::of(record);
    board_.add(record, destination_of(record),
               past ? past->rule_to_allow(policies_->lenient(record.run)) : "");
  }

  void refresh() {
    follower_.poll([&](const Record& record) { add(record); });
    board_.open_records.clear();
    board_.open_totals = {};
    follower_.visit_open([&](const Record& record) {
      constexpr std::size_t most = 20;
      if (!selection_.filter.matches(record)) return;
      board_.open_totals.add(record);
      if (board_.open_records.size() == most) return;
      board_.open_records.push_back(record);
      // A tunnel that stays open can be denied before it ends.
      if (const std::string rule = destination_of(record); !rule.empty())
        board_.note_open(record, rule);
    });
    show_findings();
    board_.move_cursor(0);
    fetch_questions();
    if (std::string failure = held_.refresh(); !failure.empty()) board_.messages = {failure};
    board_.held = held_.summary();
  }

  void show_findings() {
    // An upload is a finding while it is under way, when it can still be cut.
    const bool is_uploading =
        board_.open_totals.bytes_sent() >= audit::Findings::large_upload_bytes;
    if (!std::exchange(has_news_, is_uploading) && !is_uploading) return;
    std::optional<audit::Findings> with_open;
    if (is_uploading) {
      with_open = findings_;
      follower_.visit_open([&](const Record& record) {
        if (selection_.filter.matches(record)) with_open->add(record);
      });
    }
    board_.findings.clear();
    for (audit::Finding& found : (with_open ? *with_open : findings_).list()) {
      board_.findings.push_back(std::move(found.text));
    }
  }

  /// The question on the screen stays there for as long as it is open.
  void fetch_questions() {
    const std::optional<AskedQuestion> shown = std::exchange(board_.question, {});
    const std::vector<audit::RunLog> runs = follower_.live_runs();
    board_.live_runs = runs.size();
    board_.open_questions = 0;
    for (const audit::RunLog& log : runs) {
      const std::string& run = log.run;
      const auto oldest = oldest_question(run, log.project);
      if (!oldest) continue;
      board_.open_questions += oldest->open;
      if (!board_.question || (shown && shown->run == run)) {
        board_.question = {run,        oldest->id, oldest->rule, oldest->request, oldest->command,
                           log.project};
      }
    }
  }

  runtime::to_run::GetQuestion::Reply oldest_question(const std::string& run,
                                                      const std::string& project) try {
    if (audit::now() < left_alone_until_[run]) return {};
    const auto live = runtime::LiveRun::named(locations_of(project), run);
    return live.call(runtime::to_run::GetQuestion{}, std::chrono::seconds(1))
        .value_or(std::nullopt);
  } catch (const sys::Error&) {
    // Calls pile up at a run that is suspended.
    left_alone_until_[run] = audit::now() + std::chrono::seconds(15);
    return {};
  }

  void act_on(char key) try {
    board_.messages.clear();
    switch (key) {
      case Screen::up: return board_.move_cursor(-1);
      case Screen::down: return board_.move_cursor(1);
      case 'a': return change(List::allow, runtime::Keep::in_project);
      case 'r': return change(List::allow, runtime::Keep::in_live_runs);
      case 'd': return change(List::deny, runtime::Keep::in_project);
      case 'o': return answer(runtime::answers::once);
      case 't': return answer(runtime::answers::run);
      case 'y': return answer(runtime::answers::always);
      case 'n': return answer(runtime::answers::deny);
      default: return;
    }
  } catch (const sys::Error& error) {
    board_.messages = {error.what(), error.remedy()};
  }

  void act_on_held(char key, bool is_drawn) try {
    held_.messages.clear();
    switch (key) {
      case 'c': return (shows_held_ = !shows_held_) ? held_.select(0) : void();
      case 'v': return held_.select(0);
      case Screen::up: return held_.select(-1);
      case Screen::down: return held_.select(1);
      case ' ': return held_.scroll(1);
      case 'b': return held_.scroll(-1);
      case 'a': return is_drawn ? held_.accept() : void();
      case 'x': return is_drawn ? held_.drop() : void();
      default: return;
    }
  } catch (const sys::Error& error) {
    held_.messages = {error.what(), error.remedy()};
  }

  void change(List list, runtime::Keep keep) {
    Board::Destination* destination = board_.selected();
    if (destination == nullptr) return;
    const bool has_fix = list == List::allow && !destination->fix.empty();
    const Record& last = destination->last;
    // Without a denial to mend, only what passed without a rule can be given one.
    if (list == List::allow && !has_fix && (!last.allowed || !last.rule.empty())) {
      throw sys::Error("no denial here is waiting for an allow rule");
    }
    const std::string& rule = has_fix ? destination->fix : destination->rule;
    if (rule.empty()) throw sys::Error("no rule can decide this: " + destination->last.reason);
    board_.messages = runtime::change_rules(list, {rule}, keep, locations_of(last.project)).lines;
    destination->fix.clear();
    policies_.emplace(selection_.locations, selection_.directories);
  }

  void answer(std::string_view word) {
    const auto question = std::exchange(board_.question, {});
    if (!question) return;
    if (word == runtime::answers::always) {
      // The saved rule settles the question, and reaches the project's other runs too.
      board_.messages =
          runtime::change_rules(List::allow, {question->rule}, runtime::Keep::in_project,
                                locations_of(question->project))
              .lines;
    } else {
      runtime::LiveRun::named(locations_of(question->project), question->run)
          .call(runtime::to_run::AnswerQuestion{question->id, std::string(word)});
    }
  }

  /// A rule is saved to the work tree that needed it.
  config::Locations locations_of(const std::string& project) const {
    return runtime::locations_of(project, selection_.locations);
  }

  const Selection selection_;
  audit::Findings findings_ = selection_.findings();
  bool has_news_ = false;
  Screen screen_;
  Board board_;
  HeldPanel held_;
  bool shows_held_ = false;
  const audit::Warn warn_ = [this](const std::string& warning) { board_.messages = {warning}; };
  audit::Follower follower_{selection_.directories, selection_.logs, warn_};
  std::optional<runtime::RunPolicies> policies_{std::in_place, selection_.locations,
                                                selection_.directories};
  std::map<std::string, audit::Time> left_alone_until_;
};

void declare(Command& command) {
  const auto flags = std::make_shared<SelectionFlags>();
  declare_project_flags(command, *flags);
  declare_filter_flags(command, *flags);
  command.example("devbox watch");
  command.example("devbox watch --all --since today");
  command.action([flags] {
    Watch(*flags).run();
    return 0;
  });
}

const Registration registration("watch", "See traffic and held changes live, and decide on them",
                                declare);

}  // namespace
}  // namespace devbox::cli
