#include "runtime/approvals/questions.hpp"

#include <fmt/core.h>
#include <sys/eventfd.h>

#include <algorithm>

#include "audit/record.hpp"
#include "audit/redact.hpp"
#include "config/limits.hpp"
#include "config/policy/hints.hpp"
#include "sys/error.hpp"

namespace devbox::runtime {
namespace {

namespace limits = config::limits;
using proxy::Decision;

Question question_on(const config::Access& access, const audit::Process* process) {
  Question question{.protocol = std::string(name(access.protocol)),
                    .method = std::string(access.method),
                    .host = access.host.text(),
                    .port = access.port,
                    .operation = std::string(access.operations.words),
                    .pid = process != nullptr ? process->pid : 0,
                    .command = process != nullptr ? process->command : ""};
  audit::append_redacted_target(question.path, access.target);
  return question;
}

}  // namespace

Questions::Questions(const config::NetworkSettings& settings,
                     std::shared_ptr<const config::NetworkPolicy> policy)
    : for_judge_(settings.unknown == config::Unknown::judge),
      time_(settings.ask_time),
      changes_(sys::checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an event")),
      policy_(std::move(policy)) {}

/// A host that the policy limits to some methods, paths or operations is not opened whole by one
/// answer.
std::string Questions::rule_of(const config::Access& access) const {
  if (!for_judge_) return plain_hint_for(access, policy_->evaluate(access).partly_allowed);
  // A judge sees one method, path and operation. Its word covers no more, even if no rule can spell
  // them.
  const std::string_view words = access.operations.words;
  return fmt::format("{} {}{}{}{}", access.method, rule_for(access, false),
                     access.target.substr(0, access.target.find('?')), words.empty() ? "" : " ",
                     words);
}

std::optional<Decision> Questions::known_decision(const config::Access& access) const {
  const config::Verdict verdict = policy_->evaluate(access);
  if (verdict.reason != config::Reason::no_rule) {
    return Decision{verdict.allowed, std::string(name(verdict.reason)), std::string(verdict.rule),
                    verdict.allowed ? "" : explain(access, verdict)};
  }
  for (const std::string& rule : {rule_of(access), "all of " + rule_for(access, false)}) {
    if (const auto found = remembered_.find(rule); found != remembered_.end()) return found->second;
  }
  return std::nullopt;
}

void Questions::ask(const config::Access& access, const audit::Process* process, Reply reply) {
  const std::lock_guard lock(mutex_);
  if (auto decision = known_decision(access)) return reply(std::move(*decision));
  const std::string rule = rule_of(access);
  auto open = std::ranges::find_if(
      open_, [&](const auto& entry) { return entry.second.question.rule == rule; });
  const bool is_new = open == open_.end();
  if (rule.size() > limits::logged_text_bytes ||
      (is_new ? open_.size() >= limits::open_questions
              : open->second.waiters.size() >= limits::connections)) {
    return reply({false, std::string(audit::reasons::unanswered), "",
                  "No rule allows this, and it is past the limits on questions."});
  }
  if (is_new) {
    Open added{question_on(access, process), rule_for(access, false), Clock::now() + time_};
    added.question.id = ++last_id_;
    added.question.rule = rule;
    open = open_.emplace(last_id_, std::move(added)).first;
    ::eventfd_write(changes_.get(), 1);
  }
  open->second.waiters.push_back({OwnedAccess::of(access), std::move(reply)});
}

std::vector<Question> Questions::open() const {
  const std::lock_guard lock(mutex_);
  std::vector<Question> questions;
  questions.reserve(open_.size());
  for (const auto& [id, open] : open_) questions.push_back(open.question);
  return questions;
}

std::optional<Question> Questions::find(std::uint64_t id) const {
  const std::lock_guard lock(mutex_);
  const auto found = open_.find(id);
  return found == open_.end() ? std::nullopt : std::optional(found->second.question);
}

void Questions::release_known() {
  for (auto& [id, open] : open_) {
    open.waiters.remove_if([&](const Waiter& waiter) {
      const auto decision = known_decision(waiter.access.view());
      if (decision) waiter.reply(*decision);
      return decision.has_value();
    });
  }
  std::erase_if(open_, [](const auto& entry) { return entry.second.waiters.empty(); });
  ::eventfd_write(changes_.get(), 1);
}

void Questions::settle(std::uint64_t id, const Decision& decision, Reach reach) {
  const std::lock_guard lock(mutex_);
  const auto settled = open_.extract(id);
  if (!settled) return;
  const Open& open = settled.mapped();
  for (const Waiter& waiter : open.waiters) waiter.reply(decision);
  if (remembered_.size() >= limits::remembered_answers) remembered_.clear();
  if (reach == Reach::same_question) remembered_[open.question.rule] = decision;
  if (reach == Reach::same_host) remembered_["all of " + open.place] = decision;
  release_known();
}

void Questions::set_policy(std::shared_ptr<const config::NetworkPolicy> policy) {
  const std::lock_guard lock(mutex_);
  policy_ = std::move(policy);
  release_known();
}

Questions::Clock::time_point Questions::expire(Clock::time_point present) {
  const std::lock_guard lock(mutex_);
  eventfd_t ignored = 0;
  ::eventfd_read(changes_.get(), &ignored);
  const Decision silence{false, std::string(audit::reasons::unanswered), "",
                         for_judge_ ? "No rule allows this, and the judge took too long."
                                    : "No rule allows this, and nobody answered in devbox watch."};
  for (; !open_.empty(); open_.erase(open_.begin())) {
    const Open& oldest = open_.begin()->second;
    if (oldest.deadline > present) return oldest.deadline;
    for (const Waiter& waiter : oldest.waiters) waiter.reply(silence);
  }
  return Clock::time_point::max();
}

}  // namespace devbox::runtime
