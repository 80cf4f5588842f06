#pragma once

#include <functional>
#include <map>
#include <set>

#include "runtime/approvals/questions.hpp"
#include "sys/events/loop.hpp"
#include "sys/process.hpp"

namespace devbox::runtime {

/// Times questions out, and puts each to a host program: the judge, or the desktop's notifier. A
/// few run at once, and one for a host, whose answer may settle the host's other questions.
class ApproverPool {
 public:
  struct Program {
    /// Unset if there is no program to ask. It gives the text for standard input too.
    std::function<std::pair<sys::Spawn, std::string>(const Question&)> prepare;
    /// Hears the standard output of a program that ended well.
    std::function<void(const Question&, const std::string&)> answered;
    std::function<void(const Question&, const std::string& why)> failed;
  };

  /// `program`'s functions run on `loop`. The references must outlive it.
  ApproverPool(sys::EventLoop& loop, Questions& questions, Program program);

 private:
  struct Running {
    Question question;
    sys::Child child;
    sys::Descriptor end;
    sys::Descriptor output;
    std::unique_ptr<sys::Watch> watch;
  };

  void update();
  void match_open_questions();
  void start(const Question& question);
  void conclude(Running running) const;

  sys::EventLoop& loop_;
  Questions& questions_;
  Program program_;
  std::set<std::uint64_t> put_;
  std::map<std::uint64_t, Running> running_;
  sys::Watch changes_{loop_, questions_.changes()};
  sys::Timer expiry_{loop_};
};

}  // namespace devbox::runtime
