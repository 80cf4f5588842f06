#include <fmt/core.h>

#include <algorithm>

#include "cli/command.hpp"
#include "cli/outline.hpp"
#include "config/data/builtin.hpp"
#include "config/data/profiles.hpp"
#include "config/schema/key.hpp"
#include "sys/text.hpp"

/// The man page and the shells' completions, both made from the commands' own declarations.
namespace devbox::cli {
namespace {

std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char c : text) {
    escaped += c == '\\'   ? "\\e"
               : c == '-'  ? "\\-"
               : c == '\'' ? "\\(aq"
               : c == '`'  ? "\\(ga"
                           : std::string(1, c);
  }
  return escaped;
}

void print_command(const Outline& command, const std::string& path) {
  fmt::print(".SS {}\n{}.\n", roff(path), roff(command.summary));
  for (const Outline::Option& option : command.options) {
    std::string names;
    for (const std::string& name : option.names) names += (names.empty() ? "" : ", ") + name;
    fmt::print(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}.\n", roff(names), roff(option.value),
               roff(option.help));
  }
  fmt::print(".PP\n.EX\n");
  for (const std::string& example : command.examples) fmt::print("{}\n", roff("$ " + example));
  fmt::print(".EE\n");
  for (const Outline& inner : command.commands) print_command(inner, path + " " + inner.name);
}

int print_manual() {
  const Outline all = outline();
  fmt::print(R"(.TH DEVBOX 1 "" devbox "User Commands"
.SH NAME
devbox \- a sandbox for coding agents and dev tools
.SH SYNOPSIS
.B devbox
.I command
.RI [ flags ]
.RI [ arguments ]
.SH DESCRIPTION
{}
.SH COMMANDS
)",
             roff(all.summary));
  for (const Outline& command : all.commands) print_command(command, "devbox " + command.name);
  fmt::print(".SH CONFIGURATION\nThe keys of the JSON files. A dot leads into an object.\n");
  for (const config::Key& key : config::all_keys()) {
    if (key.who == config::Who::builtin || key.description.empty()) continue;
    fmt::print(".TP\n\\fB{}\\fR\n{}\n", roff(key.path), roff(key.description));
  }
  fmt::print(R"(.SH EXIT STATUS
.B devbox run
exits as its command did: 128+N for signal N, 126 or 127 if it could not be started, and 125 if
devbox itself failed. It exits 124 after \-\-timeout, and 123 for a denial with \-\-fail\-on\-deny.
.SH FILES
.TP
.I .devbox.json
The project's policy.
.TP
.I ~/.config/devbox/config.json
The user's settings.
.TP
.I /etc/devbox/policy.json
The organisation's policy.
.TP
.I ~/.local/state/devbox
Private homes, logs, trust and shims.
.SH SEE ALSO
.BR bwrap (1),
.BR pasta (1),
and the pages in
.IR /usr/share/doc/devbox .
)");
  return 0;
}

/// Whether the first plain word starts a command line of its own.
bool takes_command(const Outline& command) {
  return std::ranges::any_of(command.options, [](const Outline::Option& option) {
    return option.names.empty() && option.value == "COMMAND";
  });
}

using Words = std::vector<std::string>;

/// The values of an option, where they are few. Nothing leaves the shell to offer files.
Words values_of(const Outline::Option& option) {
  Words values;
  if (option.value == "MODE") return {"deny", "loopback", "allow", "all"};
  if (option.value == "TOOL") return config::profiled_programs();
  if (option.value == "FEATURE") {
    const auto with = std::ranges::find(config::all_keys(), "with", &config::Key::path);
    const config::Document schema("with", std::string(with->merge.schema));
    for (const config::Json& name : schema.root().find("enum")->items) values.push_back(name.text);
  } else if (option.value == "RULE") {
    for (const std::string_view name : config::builtin_names("presets"))
      values.push_back(fmt::format("@{}", name));
  } else if (std::ranges::count(option.names, "--profile") > 0) {
    for (const std::string_view name : config::profile_names()) values.emplace_back(name);
  }
  return values;
}

/// What may follow `before`, for a word that starts as `partial` does.
Words candidates(const Words& before, std::string_view partial) {
  const Outline all = outline();
  const Outline* command = &all;
  const Outline::Option* awaiting = nullptr;
  for (const std::string& word : before) {
    if (std::exchange(awaiting, nullptr) != nullptr) continue;
    const auto inner = std::ranges::find(command->commands, word, &Outline::name);
    const auto option =
        std::ranges::find_if(command->options, [&](const Outline::Option& candidate) {
          return std::ranges::count(candidate.names, word) > 0;
        });
    if (inner != command->commands.end()) {
      command = &*inner;
    } else if (option != command->options.end()) {
      if (!option->value.empty()) awaiting = &*option;
    } else if (takes_command(*command) && (word == "--" || !word.starts_with('-'))) {
      return {};
    }
  }
  if (awaiting != nullptr) return values_of(*awaiting);
  Words words;
  if (partial.starts_with('-')) {
    for (const Outline::Option& option : command->options) {
      for (const std::string& name : option.names) {
        if (name.starts_with("--")) words.push_back(name);
      }
    }
    return words;
  }
  for (const Outline& inner : command->commands) words.push_back(inner.name);
  return takes_command(*command) ? config::profiled_programs() : words;
}

void declare_manual(Command& command) {
  command.example("devbox manual | man -l -");
  command.action(print_manual);
}

void declare_complete(Command& command) {
  const auto words = std::make_shared<Words>();
  command.rest("WORDS", *words, "The words after devbox, up to the one being typed");
  command.example("devbox complete -- run --net");
  command.action([words] {
    const std::string partial = words->empty() ? "" : words->back();
    if (!words->empty()) words->pop_back();
    for (const std::string& word : candidates(*words, partial)) {
      if (word.starts_with(partial)) fmt::print("{}\n", word);
    }
    return 0;
  });
}

const Registration manual("manual", "", declare_manual);
const Registration complete("complete", "", declare_complete);

}  // namespace
}  // namespace devbox::cli
