#include "runtime/describe.hpp"

#include <fmt/core.h>

#include "runtime/secrets/credentials.hpp"
#include "sys/text.hpp"

namespace devbox::runtime {
namespace {

std::string row(std::string_view label, const std::string& text) {
  return text.empty() ? "" : fmt::format("{:<11}{}\n", label, sys::printable(text));
}

template <typename Items, typename Spell>
std::string joined(const Items& items, Spell spell) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : " ") + std::string(spell(item));
  return text;
}

std::string rule_rows(std::string_view label, const std::vector<config::Rule>& rules) {
  std::string rows;
  for (const auto& rule : rules) {
    rows += row(label, fmt::format("{}  ({})", rule.canonical(), rule.source));
  }
  return rows;
}

std::string network_rows(const config::NetworkSettings& network) {
  const auto number = [](std::uint16_t port) { return std::to_string(port); };
  const std::string source = network.mode_source.empty() ? "default" : network.mode_source;
  return row("network", fmt::format("{}  ({})", name(network.mode), source)) +
         rule_rows("allow", network.allow) + rule_rows("deny", network.deny) +
         row("unknown", network.has_egress() ? std::string(name(network.unknown)) : "") +
         row("host ports", joined(network.host_ports, number)) +
         row("publish", network.publish_auto ? "auto" : joined(network.publish, number));
}

}  // namespace

std::string describe(const RunPlan& plan, const sandbox::FilePlan& files) {
  const config::Settings& settings = plan.settings;
  std::string text =
      row("command", joined(plan.request.command, sys::shell_word)) +
      row("program", files.program.empty() ? "not found" : files.program.native()) +
      row("project",
          plan.locations.project.native() + (settings.fs.project_writable ? "" : "  (read-only)")) +
      row("files",
          files.workspace.direct ? "bound directly" : "through the view, which bwrap binds") +
      row("profile", settings.profile.name) + network_rows(settings.network) +
      row("with", joined(settings.with, sys::shell_word)) + row("image", settings.image) +
      row("backend", std::string(name(settings.backend))) +
      row("tracing", settings.ptrace ? "allowed" : "") +
      row("variables", joined(files.environment, [](const auto& entry) { return entry.first; }));
  for (const auto& secret : describe_secrets(settings)) text += row("secret", secret);
  for (const auto& note : settings.notes) text += row("note", note);
  for (const auto& notice : files.notices) text += row("note", notice);
  for (const auto& notice : files.user_setup.notices()) text += row("note", notice);

  text += "\n" + netfw::ruleset(plan.network) + "\n";
  if (plan.network.pasta) {
    text += joined(netfw::pasta_arguments("NAMESPACE"), sys::shell_word) + "\n\n";
  }
  return text + choose_backend(plan)->describe(plan_sandbox(plan, files));
}

}  // namespace devbox::runtime
