#pragma once

#include <functional>
#include <optional>

#include "runtime/approvals/approver_pool.hpp"
#include "runtime/approvals/live_policy.hpp"
#include "runtime/control/messages.hpp"
#include "runtime/control/socket.hpp"

namespace devbox::runtime {

/// The user's say in a live run: rules that change, and requests that no rule names. It answers
/// the control socket's calls about rules and questions.
class Approvals {
 public:
  /// Puts settings in force, and cuts what they deny.
  using Enforce = std::function<void(const config::NetworkPolicy&)>;
  using DecideUnknown = decltype(proxy::Setup::decide_unknown);

  /// It works on `loop`, which must be `control`'s, and calls `enforce` only from there. No program
  /// is taken from `writable`.
  Approvals(sys::EventLoop& loop, const RunPlan& plan, const std::vector<sys::Path>& writable,
            Enforce enforce, ControlServer& control);

  /// Decides the requests that no rule names. Unset if they are denied.
  const DecideUnknown& decide_unknown() const { return decide_unknown_; }

  /// What the user should hear at launch, or nothing.
  std::string_view hint() const;

  /// Ends the programs that are being asked. Only once the loop has stopped.
  void stop() { approvers_.reset(); }
  /// Those in force. Only on the loop, or once it has stopped.
  const config::NetworkPolicy& policy() const { return *policy_.current(); }

 private:
  ApproverPool::Program judge(const std::vector<sys::Path>& writable);
  ApproverPool::Program notifier(const std::vector<sys::Path>& writable);
  std::vector<std::string> drop_rules(const to_run::RemoveRules& removal);
  std::vector<std::string> take_rules(config::List list, bool saved,
                                      std::span<const std::string> rules);
  to_run::GetQuestion::Reply oldest_question() const;
  void answer(std::uint64_t id, std::string_view word);

  const RunPlan& plan_;
  Enforce enforce_;
  DecideUnknown decide_unknown_;
  LivePolicy policy_;
  std::optional<Questions> questions_;
  std::optional<ApproverPool> approvers_;
};

}  // namespace devbox::runtime
