#include "runtime/approvals/formats.hpp"

#include <fmt/core.h>

#include "audit/json_text.hpp"
#include "config/json.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::runtime {
namespace {

/// notify-send expands backslashes in a body, and the desktop reads markup in it.
std::string as_body(std::string_view text) {
  constexpr std::size_t longest = 120;
  std::string body;
  for (const char c : sys::printable(text.substr(0, longest))) {
    switch (c) {
      case '&': body += "&amp;"; break;
      case '<': body += "&lt;"; break;
      case '>': body += "&gt;"; break;
      case '\\': body += "\\\\"; break;
      default: body += c;
    }
  }
  return text.size() > longest ? body + "…" : body;
}

}  // namespace

std::vector<std::string> notification_arguments(const Question& question,
                                                const std::string& project,
                                                std::chrono::seconds time) {
  const auto action = [](std::string_view answer, const char* label) {
    return fmt::format("--action={}={}", answer, label);
  };
  return {"notify-send",
          "--app-name=devbox",
          fmt::format("--expire-time={}", std::chrono::milliseconds(time).count()),
          action(answers::once, "Once"),
          action(answers::run, "This run"),
          action(answers::always, "Always"),
          action(answers::deny, "Deny"),
          "--",
          "Allow " + sys::printable(question.rule) + "?",
          fmt::format("{} in {}\n{} {}",
                      as_body(question.command.empty() ? "A process" : question.command),
                      as_body(project), as_body(question.method), as_body(question.request_end()))};
}

std::string judge_input(const Question& question, const std::string& project) {
  std::string line;
  audit::JsonObject object(line);
  object.text("project", project).text("protocol", question.protocol);
  object.text("method", question.method).text("host", question.host).number("port", question.port);
  object.text("path", question.path);
  if (!question.operation.empty()) object.text("operation", question.operation);
  audit::JsonObject(object.key("process"))
      .number("pid", static_cast<std::uint64_t>(question.pid))
      .text("command", question.command)
      .close();
  object.close_line();
  return line;
}

Judgement read_judgement(const std::string& output) {
  const config::Document document("the judge's output", output);
  const auto text = [&](std::string_view name) {
    const config::Json* member = document.root().find(name);
    return member != nullptr ? std::string(sys::trim(member->text)) : "";
  };
  const std::string verdict = sys::lowercase(text("verdict"));
  if (verdict != "allow" && verdict != "deny") {
    throw sys::Error(R"(the judge's output has no "verdict" of "allow" or "deny")");
  }
  return {verdict == "allow", sys::lowercase(text("scope")) == "host",
          sys::printable(text("reason").substr(0, 500))};
}

}  // namespace devbox::runtime
