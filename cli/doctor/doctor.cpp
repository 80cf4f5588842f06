#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "audit/json_text.hpp"
#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/doctor/check.hpp"
#include "cli/policy_flags.hpp"
#include "config/load/loader.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

using Status = Check::Status;

const char* name(Status status) {
  return std::array{"ok", "warning", "failed", "skipped"}.at(static_cast<std::size_t>(status));
}

std::string as_table(const std::vector<Check>& checks) {
  std::string text;
  for (const auto& check : checks) {
    const std::array colours{Colour::green, Colour::yellow, Colour::red, Colour::faint};
    const std::string status =
        paint(STDOUT_FILENO, colours.at(static_cast<std::size_t>(check.status)),
              fmt::format("{:<8}", name(check.status)));
    text += fmt::format("{} {:<17} {}\n", status, check.name, sys::printable(check.detail));
    if (check.remedy.empty()) continue;
    text += fmt::format("{:<26} fix: {}\n", "", sys::printable(check.remedy));
  }
  return text;
}

std::string as_json(const std::vector<Check>& checks, bool ok) {
  std::string text;
  audit::JsonObject report(text);
  report.key("ok") += ok ? "true" : "false";
  report.key("checks") += '[';
  for (const auto& check : checks) {
    if (&check != checks.data()) text += ',';
    audit::JsonObject(text)
        .text("name", check.name)
        .text("status", name(check.status))
        .text("detail", check.detail)
        .text("remedy", check.remedy)
        .close();
  }
  text += ']';
  report.close_line();
  return text;
}

struct Flags {
  config::Request request;
  bool json = false;
  bool self_test = false;
};

bool none_failed(const std::vector<Check>& checks) {
  return std::ranges::count(checks, Status::failed, &Check::status) == 0;
}

std::vector<Check> check_machine(bool self_test, const config::Overrides& flags) {
  std::vector<Check> checks = check_launch();
  const auto host = check_host(checks.front().status == Status::ok);
  checks.insert(checks.end(), host.begin(), host.end());
  if (!none_failed(checks)) {
    std::ranges::copy(check_own_container(checks.front().status == Status::ok),
                      std::back_inserter(checks));
  }
  std::ranges::copy(check_containers(), std::back_inserter(checks));
  std::ranges::copy(check_vm(flags), std::back_inserter(checks));
  if (self_test && none_failed(checks))
    std::ranges::copy(check_promises(flags), std::back_inserter(checks));
  return checks;
}

int doctor(const Flags& flags) {
  const bool of_machine = flags.request.command.empty();
  if (flags.self_test && !of_machine)
    throw sys::Error("--self-test takes no command", "run the two one after the other");
  const config::Overrides& overrides = flags.request.overrides;
  if (of_machine &&
      config::flag_documents(overrides).size() > (overrides.backend.empty() ? 0U : 1U))
    throw sys::Error("these flags need a command", "name one after them: devbox doctor claude");
  const auto checks =
      of_machine ? check_machine(flags.self_test, overrides) : check_user_setup(flags.request);
  const bool ok = none_failed(checks);
  fmt::print("{}", flags.json ? as_json(checks, ok) : as_table(checks));
  return ok ? 0 : 1;
}

void declare(Command& command) {
  const auto flags = std::make_shared<Flags>();
  command.flag("--json", flags->json, "Print one JSON object");
  command.flag("--self-test", flags->self_test,
               "Also prove each promise in a real sandbox for this project");
  declare_policy_flags(command, flags->request.overrides);
  command.rest("COMMAND", flags->request.command,
               "List what of your set-up for this command comes along, instead");
  command.example("devbox doctor");
  command.example("devbox doctor claude");
  command.example("devbox doctor --backend vm");
  command.example("devbox doctor --self-test");
  command.action([flags] { return doctor(*flags); });
}

const Registration registration("doctor", "Try each step of a launch, and say how to fix it",
                                declare);

}  // namespace
}  // namespace devbox::cli
