#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sys/say.hpp"

namespace CLI {
class App;
}

namespace devbox::cli {

/// One command's flags and action. It keeps CLI11, which is slow to compile, in one source file.
/// The variables that flags are bound to must outlive the parse: the action owns them.
class Command {
 public:
  explicit Command(CLI::App& app) : app_(app) {}

  Command& subcommand(const std::string& name, const std::string& summary);
  /// Adds a line to the examples at the end of `--help`.
  void example(const std::string& line);

  /// `names` is in CLI11's form: "-f,--follow".
  void flag(const std::string& names, bool& target, const std::string& help);
  /// `--name` or `--name=VALUE`; the bare form stores `bare`.
  void flag_with_value(const std::string& name, std::string& target, const std::string& bare,
                       const std::string& help);
  void option(const std::string& names, const std::string& value_name, std::string& target,
              const std::string& help);
  /// An option that may be repeated, with one value each time.
  void option(const std::string& names, const std::string& value_name,
              std::vector<std::string>& target, const std::string& help);
  /// Between `least` and `most` plain words.
  void words(const std::string& name, std::vector<std::string>& target, int least, int most,
             const std::string& help);
  /// Ends the flags at `--` or at the first word that is not one, and stores the rest untouched.
  void rest(const std::string& name, std::vector<std::string>& target, const std::string& help);

  /// `run` returns the exit status. If it throws, or the flags are wrong, that is `failure_status`.
  void action(std::function<int()> run, int failure_status = 2);

  /// Parses the process's arguments and runs the chosen action.
  friend int run_command_line(std::vector<std::string> arguments);

 private:
  Command& select(std::vector<std::string>& arguments);

  CLI::App& app_;
  std::vector<std::unique_ptr<Command>> subcommands_;
  std::vector<std::string>* rest_ = nullptr;
  std::function<int()> run_;
  int failure_status_ = 2;
};

/// A command's file defines one of these at namespace scope. `declare` runs only when its command
/// is the one asked for.
struct Registration {
  Registration(const char* name, const char* summary, void (*declare)(Command&)) noexcept;
};

int run_command_line(std::vector<std::string> arguments);

using sys::say;

}  // namespace devbox::cli
