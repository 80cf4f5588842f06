#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <mutex>

#include "proxy/proxy.hpp"
#include "runtime/approvals/owned_access.hpp"
#include "runtime/approvals/question.hpp"

namespace devbox::runtime {

/// The requests of one run that wait for the user or the judge. Any thread may call it.
class Questions {
 public:
  using Clock = std::chrono::steady_clock;
  using Reply = std::function<void(proxy::Decision)>;

  /// The user is asked once for a host, and the judge once for each method, path and operation.
  Questions(const config::NetworkSettings& settings,
            std::shared_ptr<const config::NetworkPolicy> policy);

  /// Calls `reply` exactly once, now or later.
  void ask(const config::Access& access, const audit::Process* process, Reply reply);
  /// Oldest first.
  std::vector<Question> open() const;
  std::optional<Question> find(std::uint64_t id) const;

  enum class Reach { waiting, same_question, same_host };
  /// Rules on the requests behind a question, and for the rest of the run on those within `reach`.
  void settle(std::uint64_t id, const proxy::Decision& decision, Reach reach);
  /// Lets a new policy decide what it can.
  void set_policy(std::shared_ptr<const config::NetworkPolicy> policy);
  /// Denies what has waited too long, and returns when the next will have.
  Clock::time_point expire(Clock::time_point present);

  /// Readable when questions have come or gone since `expire` was last called.
  int changes() const { return changes_.get(); }

 private:
  struct Waiter {
    OwnedAccess access;
    Reply reply;
  };
  struct Open {
    Question question;
    std::string place;  ///< The rule for its host.
    Clock::time_point deadline;
    std::list<Waiter> waiters;
  };

  std::optional<proxy::Decision> known_decision(const config::Access& access) const;
  std::string rule_of(const config::Access& access) const;
  void release_known();

  const bool for_judge_;
  const std::chrono::seconds time_;
  const sys::Descriptor changes_;
  mutable std::mutex mutex_;
  std::shared_ptr<const config::NetworkPolicy> policy_;
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, Open> open_;
  std::map<std::string, proxy::Decision> remembered_;  ///< By rule.
};

}  // namespace devbox::runtime
