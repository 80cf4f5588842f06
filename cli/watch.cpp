#include "audit/advice.hpp"
#include "audit/read/follower.hpp"
#include "audit/read/query.hpp"
#include "cli/log_selection.hpp"
#include "cli/watch/board.hpp"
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
  void run() {
    board_.project = config::display_path(locations_.project, locations_);
    load_history();
    for (;;) {
      refresh();
      screen_.show(std::bind_front(&Board::draw, &board_));
      for (const char key : screen_.keys(audit::Follower::interval)) {
        if (key == Screen::quit) return;
        act_on(key);
      }
    }
  }

 private:
  void load_history() {
    constexpr std::size_t records = 2000;
    const auto tails = tails_of(logs_, records, [](const Record&) { return true; }, warn_);
    const auto take = [&](const Record& record) {
      if (record.finished() || !follower_.adopt(record)) add(record);
    };
    read_records(tails, take, warn_);
  }

  void add(const Record& record) {
    const auto past = audit::PastAccess::of(record);
    const bool denied = past && !record.allowed;
    board_.add(record, destination_of(record),
               denied ? past->rule_to_allow(policies_->lenient(record.run)) : "");
  }

  void refresh() {
    follower_.poll([&](const Record& record) { add(record); });
    board_.open_records.clear();
    follower_.visit_open([&](const Record& record) {
      constexpr std::size_t most = 20;
      if (board_.open_records.size() == most) return;
      board_.open_records.push_back(record);
      // A tunnel that stays open can be denied before it ends.
      if (const std::string rule = destination_of(record); !rule.empty())
        board_.note_open(record, rule);
    });
    board_.move_cursor(0);
    fetch_questions();
  }

  /// The question on the screen stays there for as long as it is open.
  void fetch_questions() {
    const std::optional<AskedQuestion> shown = std::exchange(board_.question, {});
    const std::vector<std::string> runs = follower_.live_runs();
    board_.live_runs = runs.size();
    board_.open_questions = 0;
    for (const std::string& run : runs) {
      const auto oldest = oldest_question(run);
      if (!oldest) continue;
      board_.open_questions += oldest->open;
      if (!board_.question || (shown && shown->run == run)) {
        board_.question = {run, oldest->id, oldest->rule, oldest->request, oldest->command};
      }
    }
  }

  runtime::to_run::GetQuestion::Reply oldest_question(const std::string& run) try {
    if (audit::now() < left_alone_until_[run]) return {};
    const auto live = runtime::LiveRun::named(locations_, run);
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
    board_.messages = runtime::change_rules(list, {rule}, keep, locations_).lines;
    destination->fix.clear();
    policies_.emplace(locations_);
  }

  void answer(std::string_view word) {
    const auto question = std::exchange(board_.question, {});
    if (!question) return;
    if (word == runtime::answers::always) {
      // The saved rule settles the question, and reaches the project's other runs too.
      board_.messages = runtime::change_rules(List::allow, {question->rule},
                                              runtime::Keep::in_project, locations_)
                            .lines;
    } else {
      runtime::LiveRun::named(locations_, question->run)
          .call(runtime::to_run::AnswerQuestion{question->id, std::string(word)});
    }
  }

  const config::Locations locations_ = config::Locations::discover();
  Screen screen_;
  Board board_;
  const audit::Warn warn_ = [this](const std::string& warning) { board_.messages = {warning}; };
  const std::vector<audit::RunLog> logs_ = audit::list_logs(runtime::log_directory(locations_));
  audit::Follower follower_{runtime::log_directory(locations_), logs_, warn_};
  std::optional<runtime::RunPolicies> policies_{std::in_place, locations_};
  std::map<std::string, audit::Time> left_alone_until_;
};

void declare(Command& command) {
  command.example("devbox watch");
  command.action([] {
    Watch().run();
    return 0;
  });
}

const Registration registration("watch", "See this project's traffic live, and allow or deny it",
                                declare);

}  // namespace
}  // namespace devbox::cli
