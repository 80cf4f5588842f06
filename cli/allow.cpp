#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "cli/command.hpp"
#include "config/policy/operation.hpp"
#include "runtime/approvals/rule_change.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

struct Options {
  std::vector<std::string> words;
  bool user = false;
  bool once = false;
  bool remove = false;
};

/// The rarer methods count only in capitals, since `search` or `report` may be a host.
bool is_method_list(const std::string& word) {
  constexpr std::array usual{"get", "head", "post", "put", "patch", "delete", "options"};
  const std::string first = word.substr(0, word.find(','));
  const bool capitals =
      !first.empty() && first.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ-") == first.npos;
  return (capitals || std::ranges::count(usual, sys::lowercase(first)) > 0) &&
         word.find(' ') == word.npos;
}

/// A host may be called "tool", but its port is a number.
bool is_operation(const std::string& word) {
  return config::api_of(word) && !sys::parse_number(word.substr(word.find(':') + 1));
}

/// Methods that were typed without quotes belong to the word after them, and operations to the one
/// before.
std::vector<std::string> rules_in(const std::vector<std::string>& words) {
  std::vector<std::string> rules;
  bool continues = false;
  for (const std::string& word : words) {
    if (continues || (!rules.empty() && is_operation(word))) {
      rules.back() += " " + word;
    } else {
      rules.push_back(word);
    }
    continues = is_method_list(word);
  }
  if (continues) throw sys::Error(rules.back() + " names no host", "put one after the methods");
  return rules;
}

int change(config::List list, const Options& options) {
  if (options.user && options.once) throw sys::Error("--user and --once contradict", "give one");
  const runtime::Keep saved =
      options.user ? runtime::Keep::in_user_config : runtime::Keep::in_project;
  const runtime::RuleChange done = (options.remove ? runtime::remove_rules : runtime::change_rules)(
      list, rules_in(options.words), options.once ? runtime::Keep::in_live_runs : saved,
      config::Locations::discover());
  for (const std::string& line : done.lines) say(line);
  return done.reached_all ? 0 : 1;
}

template <config::List list>
void declare(Command& command) {
  const auto options = std::make_shared<Options>();
  command.flag("--user", options->user, "Save it to your own config, for every project");
  command.flag("--once", options->once, "Do not save it: it lasts until the live runs end");
  command.flag("--remove", options->remove, "Take the rule back");
  command.words("RULE", options->words, 1, 1000,
                "[METHODS ]HOST[:PORT][/PATH][ KIND:PATTERN], a URL or a @preset");
  command.example(fmt::format("devbox {} api.example.com", name(list)));
  command.example(fmt::format("devbox {} --once 'POST example.com/upload/**'", name(list)));
  command.example(fmt::format("devbox {} 'mcp.example.com/mcp tool:list_*'", name(list)));
  command.example(fmt::format("devbox {} --remove api.example.com", name(list)));
  command.action([options] { return change(list, *options); });
}

const Registration allow("allow", "Allow a destination, in live runs too",
                         declare<config::List::allow>);
const Registration deny("deny", "Deny a destination, and cut its open connections",
                        declare<config::List::deny>);

}  // namespace
}  // namespace devbox::cli
