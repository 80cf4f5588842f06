#include "cli/policy.hpp"

#include <fmt/core.h>

#include "config/schema/json_schema.hpp"

namespace devbox::cli {
namespace {

void declare_policy_schema(Command& command) {
  const auto user = std::make_shared<bool>(false);
  command.flag("--user", *user, "For the user's config.json, not for .devbox.json");
  const auto organisation = std::make_shared<bool>(false);
  command.flag("--organisation", *organisation, "For /etc/devbox/policy.json");
  command.example("devbox policy schema > devbox.schema.json");
  command.action([user, organisation] {
    const auto origin = *user ? config::Origin::user : config::Origin::project;
    fmt::print("{}", config::json_schema(*organisation ? config::Origin::organisation : origin));
    return 0;
  });
}

void declare(Command& command) {
  declare_policy_show(command.subcommand("show", "List the settings in force, with their sources"));
  declare_policy_check(command.subcommand("check", "Tell whether a request is allowed, and why"));
  declare_policy_suggest(command.subcommand("suggest", "Print rules for what --learn let through"));
  declare_policy_replay(command.subcommand("replay", "Show what a draft would decide differently"));
  declare_policy_schema(command.subcommand("schema", "Print the JSON Schema of .devbox.json"));
  command.example("devbox policy check https://example.com");
}

const Registration registration("policy", "Show, test and improve the policy", declare);

}  // namespace
}  // namespace devbox::cli
