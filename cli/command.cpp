#include "cli/command.hpp"

#include <CLI/CLI.hpp>
#include <fmt/core.h>
#include <unistd.h>

#include <map>

#include "cli/console.hpp"
#include "cli/outline.hpp"
#include "sys/descriptor.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::cli {
namespace {

struct Entry {
  const char* summary;
  void (*declare)(Command&);
};

std::map<std::string, Entry>& registry() {
  static std::map<std::string, Entry> entries;
  return entries;
}

/// The index of the first word from `start` on that is neither a flag of `app` nor a flag's value.
std::size_t end_of_flags(CLI::App& app, const std::vector<std::string>& words, std::size_t start) {
  std::size_t at = start;
  while (at < words.size() && words[at].size() > 1 && words[at][0] == '-' && words[at] != "--") {
    const CLI::Option* option = app.get_option_no_throw(words[at]);
    at += option != nullptr && option->get_items_expected_max() > 0 ? 2 : 1;
  }
  return std::min(at, words.size());
}

/// An unset variable in a script would otherwise pass for a flag that was not given.
std::string refuse_empty(const std::string& value) {
  return value.empty() ? "the value is empty; give one, or leave the flag out" : "";
}

constexpr const char* purpose =
    "Runs a coding agent or a dev tool with the project in reach and nothing else.";

struct HelpFormatter : CLI::Formatter {
  /// Keeps the examples as they are. Since 2.5, CLI11 fills a footer like a paragraph.
  std::string make_help(const CLI::App* app, std::string name,
                        CLI::AppFormatMode mode) const override {
    return Formatter::make_help(app, std::move(name), mode) + Formatter::make_footer(app);
  }
  std::string make_footer(const CLI::App* /*app*/) const override { return {}; }

  /// Shows a flag that may take a value as it is typed. CLI11 shows what its bare form stores.
  std::string make_option_name(const CLI::Option* option, bool is_positional) const override {
    const std::string name = Formatter::make_option_name(option, is_positional);
    return name.ends_with('}') ? name.substr(0, name.find('{')) + "[=NAME]" : name;
  }
};

Outline outline_of(const CLI::App& app) {
  Outline outline{app.get_name(), app.get_description()};
  for (const CLI::Option* option : app.get_options()) {
    if (option == app.get_help_ptr() || option->get_group().empty()) continue;
    Outline::Option& entry = outline.options.emplace_back();
    for (const std::string& name : option->get_snames()) entry.names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) entry.names.push_back("--" + name);
    entry.help = option->get_description();
    if (entry.names.empty()) {
      entry.value = option->get_name();
    } else if (option->get_items_expected_max() > 0) {
      entry.value =
          option->get_option_text().empty() ? option->get_type_name() : option->get_option_text();
    }
  }
  const std::string footer = app.get_footer();
  for (const std::string_view line : sys::split(footer, '\n')) {
    if (line.starts_with("  ")) outline.examples.emplace_back(sys::trim(line));
  }
  for (const CLI::App* inner : app.get_subcommands({}))
    outline.commands.push_back(outline_of(*inner));
  return outline;
}

}  // namespace

Outline outline() {
  CLI::App app(purpose, "devbox");
  Command root(app);
  for (const auto& [name, entry] : registry()) {
    if (entry.summary[0] != '\0') entry.declare(root.subcommand(name, entry.summary));
  }
  return outline_of(app);
}

Registration::Registration(const char* name, const char* summary,
                           void (*declare)(Command&)) noexcept {
  registry().emplace(name, Entry{summary, declare});
}

Command& Command::subcommand(const std::string& name, const std::string& summary) {
  CLI::App& app = *app_.add_subcommand(name, summary);
  app.footer("");
  return *subcommands_.emplace_back(std::make_unique<Command>(app));
}

void Command::example(const std::string& line) {
  const std::string before = app_.get_footer();
  app_.footer((before.empty() ? "Examples:" : before) + "\n  " + line);
}

void Command::flag(const std::string& names, bool& target, const std::string& help) {
  app_.add_flag(names, target, help);
}

void Command::flag_with_value(const std::string& name, std::string& target, const std::string& bare,
                              const std::string& help) {
  app_.add_flag(fmt::format("{}{{{}}}", name, bare), target, help);
}

void Command::option(const std::string& names, const std::string& value_name, std::string& target,
                     const std::string& help) {
  app_.add_option(names, target, help)->type_name(value_name)->check(refuse_empty);
}

void Command::option(const std::string& names, const std::string& value_name,
                     std::vector<std::string>& target, const std::string& help) {
  app_.add_option(names, target, help)
      ->option_text(value_name)
      ->allow_extra_args(false)
      ->check(refuse_empty);
}

void Command::words(const std::string& name, std::vector<std::string>& target, int least, int most,
                    const std::string& help) {
  // With extra arguments allowed, CLI11 reads "[::1]" as a list and drops the brackets. Without, it
  // takes as many words as the minimum, which TakeAll then does not enforce.
  app_.add_option(name, target, help)
      ->option_text(" ")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->expected(most, most > 1 ? CLI::detail::expected_max_vector_size : 1)
      ->allow_extra_args(false)
      ->required(least > 0);
}

void Command::rest(const std::string& name, std::vector<std::string>& target,
                   const std::string& help) {
  app_.add_option(name, help)->type_name("");
  rest_ = &target;
}

void Command::action(std::function<int()> run, int failure_status) {
  run_ = std::move(run);
  failure_status_ = failure_status;
}

/// Finds the command that `arguments` name, and moves the words that it takes untouched to it.
Command& Command::select(std::vector<std::string>& arguments) {
  Command* command = this;
  std::size_t at = 0;
  for (; at < arguments.size(); ++at) {
    const auto named = std::ranges::find_if(command->subcommands_, [&](const auto& candidate) {
      return candidate->app_.get_name() == arguments[at];
    });
    if (named == command->subcommands_.end()) break;
    command = named->get();
  }
  if (command->rest_ != nullptr) {
    const auto end =
        arguments.begin() + static_cast<std::ptrdiff_t>(end_of_flags(command->app_, arguments, at));
    command->rest_->assign(end != arguments.end() && *end == "--" ? end + 1 : end, arguments.end());
    arguments.erase(end, arguments.end());
  }
  return *command;
}

int run_command_line(std::vector<std::string> arguments) {
  CLI::App app(purpose, "devbox");
  app.set_version_flag("--version", "devbox " DEVBOX_VERSION);
  app.require_subcommand(0, 1);
  app.formatter(std::make_shared<HelpFormatter>());
  if (!arguments.empty() && arguments[0] == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
    if (arguments.size() > 1 && !arguments[0].starts_with('-') &&
        !registry().contains(arguments[0])) {
      say(fmt::format("there is no command \"{}\"; see: devbox help", arguments[0]));
      return 2;
    }
  }
  Command root(app);
  const bool known = !arguments.empty() && registry().contains(arguments[0]);
  for (const auto& [name, entry] : registry()) {
    if (!known && entry.summary[0] != '\0') root.subcommand(name, entry.summary);
    if (known && name == arguments[0]) entry.declare(root.subcommand(name, entry.summary));
  }
  root.example("devbox run --proxy claude");
  root.example("devbox help run");

  const Command& command = root.select(arguments);
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
    // `select` stops at the first flag, and CLI11 does not.
    if (const auto later = command.app_.get_subcommands(); !later.empty())
      throw sys::Error(fmt::format("flags go after \"{}\"", later.front()->get_name()));
    if (command.run_) {
      const int status = command.run_();
      flush_output();
      return status;
    }
    fmt::print(stderr, "{}", app.help());
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    say(error.what());
    say(fmt::format("see: devbox {}--help", known ? arguments[0] + " " : ""));
  } catch (const sys::Error& error) {
    say(error.what());
    if (!error.remedy().empty()) say(error.remedy());
  } catch (const std::exception& error) {
    say(error.what());
  }
  return command.failure_status_;
}

}  // namespace devbox::cli
