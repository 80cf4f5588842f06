#include "runtime/approvals/approvals.hpp"

#include <fmt/core.h>

#include <set>

#include "audit/record.hpp"
#include "config/policy/operation_rules.hpp"
#include "runtime/approvals/formats.hpp"
#include "runtime/approvals/rule_conflict.hpp"
#include "runtime/log/events.hpp"
#include "runtime/plan/host_command.hpp"
#include "sys/text.hpp"

namespace devbox::runtime {
namespace {

using config::List;
using config::Unknown;
using proxy::Decision;
using Reach = Questions::Reach;

Decision decision(bool allowed, std::string_view reason, std::string detail = {}) {
  return {allowed, std::string(reason), "", std::move(detail)};
}

}  // namespace

Approvals::Approvals(sys::EventLoop& loop, const RunPlan& plan,
                     const std::vector<sys::Path>& writable, Enforce enforce,
                     ControlServer& control)
    : plan_(plan), enforce_(std::move(enforce)), policy_(plan) {
  using namespace to_run;
  control.handlers()
      .on<AddRules>(
          [this](const AddRules& add) { return take_rules(add.list, add.saved, add.rules); })
      .on<RemoveRules>(std::bind_front(&Approvals::drop_rules, this))
      .on<Reload>([this](Reload) { return take_rules(List::deny, true, {}); })
      .on<GetDigest>([this](GetDigest) { return policy_.digest(); })
      .on<GetQuestion>([this](GetQuestion) { return oldest_question(); })
      .on<AnswerQuestion>([this](const AnswerQuestion& call) { answer(call.id, call.answer); });

  const config::NetworkSettings& network = plan.settings.network;
  if (!network.has_egress() || network.unknown == Unknown::deny) return;
  if (network.unknown == Unknown::learn) {
    decide_unknown_ = [](const auto&, const auto*, const auto& reply) {
      reply(decision(true, audit::reasons::learned));
    };
    return;
  }
  decide_unknown_ = std::bind_front(&Questions::ask, &questions_.emplace(network, plan.policy));
  approvers_.emplace(loop, *questions_,
                     network.unknown == Unknown::judge ? judge(writable) : notifier(writable));
}

std::string_view Approvals::hint() const {
  const bool asks = questions_ && plan_.settings.network.unknown == Unknown::ask;
  return asks ? "requests that no rule names wait for your answer in: devbox watch" : "";
}

ApproverPool::Program Approvals::judge(const std::vector<sys::Path>& writable) {
  const sys::Spawn request =
      host_command(plan_.settings.network.judge_command, writable, "\"network.judge\"");
  return {.prepare =
              [this, request](const Question& question) {
                return std::pair(request, judge_input(question, plan_.locations.project));
              },
          .answered =
              [this](const Question& question, const std::string& output) {
                const auto [allowed, covers_host, reason] = read_judgement(output);
                const std::string verdict = allowed ? "allows" : "denies";
                questions_->settle(question.id,
                                   decision(allowed, audit::reasons::judged,
                                            "The judge " + verdict + " this: " + reason),
                                   covers_host ? Reach::same_host : Reach::same_question);
              },
          .failed =
              [this](const Question& question, const std::string& why) {
                questions_->settle(
                    question.id,
                    decision(false, audit::reasons::judge_failed, "The judge failed: " + why),
                    Reach::waiting);
              }};
}

ApproverPool::Program Approvals::notifier(const std::vector<sys::Path>& writable) {
  const auto program = sys::find_host_program("notify-send", writable);
  if (!program) return {};
  return {
      .prepare =
          [this, program, environment = sys::host_environment(writable)](const Question& question) {
            auto arguments = notification_arguments(question, plan_.locations.project.filename(),
                                                    plan_.settings.network.ask_time);
            return std::pair(sys::Spawn{*program, arguments, environment}, std::string());
          },
      .answered = [this](const Question& question,
                         const std::string& output) { answer(question.id, sys::trim(output)); },
      // The question stays open for `devbox watch`.
      .failed = [](const Question&, const std::string&) {}};
}

std::vector<std::string> Approvals::take_rules(List list, bool saved,
                                               std::span<const std::string> rules) {
  std::vector<std::string> warnings;
  try {
    if (saved) policy_.reload(rules.empty());
  } catch (const sys::Error& error) {
    warnings.push_back(fmt::format("keeps its old policy{}: {}",
                                   rules.empty() ? "" : ", with this rule added", error.what()));
  }
  // A run with --policy does not read the project's file.
  if (!saved || !warnings.empty() || !plan_.request.overrides.policy.empty())
    policy_.add(list, rules);
  enforce_(policy());
  if (questions_) questions_->set_policy(policy_.current());
  if (list == List::allow && !policy().settings().has_egress()) {
    warnings.push_back(fmt::format("is in the mode {}, where no rule applies: start it again",
                                   name(policy().settings().mode)));
  }
  // A flag, a tool's entry or `deny --once` may hold a deny that the caller cannot see.
  for (const std::string& rule : list == List::allow ? rules : rules.first(0)) {
    const auto conflict = find_conflict(rule, policy());
    if (conflict && (conflict->reason == config::Reason::deny_rule ||
                     conflict->reason == config::Reason::max_allow ||
                     conflict->reason == config::Reason::not_inspectable)) {
      warnings.push_back("still refuses it: " + conflict->cause);
    }
    if (const auto note = config::note_on_wider_rule(rule, policy().settings().allow);
        !note.empty()) {
      warnings.push_back("allows more, since " + note);
    }
  }
  return warnings;
}

std::vector<std::string> Approvals::drop_rules(const to_run::RemoveRules& removal) {
  policy_.remove(removal.list, removal.rules);
  enforce_(policy());
  if (questions_) questions_->set_policy(policy_.current());
  const config::NetworkSettings& settings = policy().settings();
  std::set<std::string> warnings;
  for (const config::Rule& rule : removal.list == List::allow ? settings.allow : settings.deny) {
    const std::string text = config::spelling(rule.text);
    if (rule.telemetry || std::ranges::count(removal.rules, text) == 0) continue;
    warnings.insert(fmt::format("still has {} from {}", text, rule.source));
  }
  return {warnings.begin(), warnings.end()};
}

to_run::GetQuestion::Reply Approvals::oldest_question() const {
  if (plan_.settings.network.unknown != Unknown::ask || !questions_) return {};
  const std::vector<Question> open = questions_->open();
  if (open.empty()) return {};
  const Question& oldest = open.front();
  const std::string request = (oldest.method + " " + oldest.request_end()).substr(0, 1000);
  return {{oldest.id, oldest.rule, request, oldest.command, open.size()}};
}

void Approvals::answer(std::uint64_t id, std::string_view word) {
  const auto question = questions_ ? questions_->find(id) : std::nullopt;
  if (!question) throw sys::Error("that question is no longer open");
  if (word == answers::once) {
    questions_->settle(id, decision(true, audit::reasons::asked), Reach::waiting);
  } else if (word == answers::deny) {
    questions_->settle(id, decision(false, audit::reasons::asked, "The user denied this."),
                       Reach::same_question);
  } else if (word == answers::run) {
    questions_->settle(id, decision(true, audit::reasons::asked), Reach::same_question);
  } else if (word == answers::always) {
    try {
      config::save_to_project(List::allow, {question->rule}, plan_.locations, {policy_.digest()});
    } catch (const sys::Error& error) {
      // A notification has no place for an error, so the log takes it.
      return questions_->settle(id, decision(true, audit::reasons::asked, error.what()),
                                Reach::same_question);
    }
    record_event(plan_.locations, audit::events::policy,
                 "allow " + question->rule + ": saved from a notification");
    take_rules(List::allow, true, std::array{question->rule});
  }
}

}  // namespace devbox::runtime
