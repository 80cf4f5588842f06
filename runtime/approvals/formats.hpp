#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "runtime/approvals/question.hpp"

/// What devbox says to the programs that answer questions, and how it reads them.
namespace devbox::runtime {

/// The arguments of notify-send, which prints the answer that the user clicks.
std::vector<std::string> notification_arguments(const Question& question,
                                                const std::string& project,
                                                std::chrono::seconds time);

/// One line of JSON.
std::string judge_input(const Question& question, const std::string& project);

struct Judgement {
  bool allowed;
  bool covers_host;
  std::string reason;
};

/// Throws unless `output` is a JSON object with a verdict.
Judgement read_judgement(const std::string& output);

}  // namespace devbox::runtime
