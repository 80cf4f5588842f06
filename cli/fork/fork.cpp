#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "cli/command.hpp"
#include "cli/fork/review.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"
#include "workspace/fork/overlay.hpp"

namespace devbox::cli {
namespace {

using workspace::fork::Fork;

constexpr int most_words = 4096;

std::string describe(const Fork& fork) {
  std::size_t changes = 0;
  for (const auto& layer : workspace::fork::compare(fork)) changes += layer.changes.size();
  std::array<char, 32> time{};
  std::tm parts{};
  const std::time_t used = fork.last_used();
  std::strftime(time.data(), time.size(), "%Y-%m-%d %H:%M", ::localtime_r(&used, &parts));
  return fmt::format("{:<14}  {:>7}  {}", fork.holds_project() ? "project, state" : "state",
                     changes, fork.is_in_use() ? "in use" : time.data());
}

int list_forks() {
  const auto locations = config::Locations::discover();
  const auto names = Fork::names(locations.project_state);
  if (names.empty()) {
    say("this project has no fork");
    return 0;
  }
  workspace::fork::override_own_modes();
  std::size_t width = 4;
  for (const std::string& name : names) width = std::max(width, name.size());
  fmt::print("{:<{}}  HOLDS           CHANGES  LAST USED\n", "NAME", width);
  for (const std::string& name : names) {
    std::string about;
    try {
      about = describe(Fork::open(locations.project_state, name));
    } catch (const sys::Error& error) {
      about = error.what();
    }
    fmt::print("{:<{}}  {}\n", sys::printable(name), width, sys::printable(about));
  }
  return 0;
}

int remove_forks(const std::vector<std::string>& names) {
  const auto locations = config::Locations::discover();
  for (const std::string& name : names) {
    Fork::remove(locations.project_state, name);
    say("removed the fork " + name);
  }
  return 0;
}

struct Options {
  std::vector<std::string> words;
  bool names = false;
  bool skip_conflicts = false;
};

void declare(Command& command) {
  const auto options = std::make_shared<Options>();
  command.example("devbox run --fork=try --fork-project claude");
  command.example("devbox fork diff try");

  Command& list = command.subcommand("list", "List this project's forks");
  list.example("devbox fork list");
  list.action(list_forks);

  Command& diff = command.subcommand("diff", "Show how a fork differs from the host");
  diff.words("NAME", options->words, 0, most_words,
             "The fork, if there are several; then paths to show");
  diff.flag("--names", options->names, "Print one line for each change");
  diff.example("devbox fork diff try src");
  diff.action([options] { return show_fork(options->words, options->names); });

  Command& apply = command.subcommand("apply", "Make a fork's changes on the host, and remove it");
  apply.words("NAME", options->words, 0, most_words,
              "The fork, if there are several; then paths, to apply only those and keep the fork");
  apply.flag("--skip-conflicts", options->skip_conflicts,
             "Where the host changed a file too, keep it and set the fork's aside");
  apply.example("devbox fork apply try");
  apply.example("devbox fork apply try src README.md");
  apply.action([options] { return apply_fork(options->words, options->skip_conflicts); });

  Command& remove = command.subcommand("rm", "Remove forks, with their changes");
  remove.words("NAME", options->words, 1, most_words, "The forks");
  remove.example("devbox fork rm try");
  remove.action([options] { return remove_forks(options->words); });
}

const Registration registration("fork", "Review, apply or remove what forked runs wrote", declare);

}  // namespace
}  // namespace devbox::cli
