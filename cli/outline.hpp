#pragma once

#include <string>
#include <vector>

namespace devbox::cli {

/// What `--help` says of a command and those below it, as data.
struct Outline {
  struct Option {
    std::vector<std::string> names;  ///< The short one first. None for a plain word.
    std::string value;               ///< Empty if it takes none.
    std::string help;
  };

  std::string name;
  std::string summary;
  std::vector<Option> options;
  std::vector<std::string> examples;
  std::vector<Outline> commands;
};

/// Of every command that has a summary. The others are for devbox's own use.
Outline outline();

}  // namespace devbox::cli
