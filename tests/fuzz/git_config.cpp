// What is read from a git config file is written as text that reads the same.
#include "tests/fuzz/target.hpp"
#include "workspace/git/config.hpp"

namespace devbox::fuzz {

void examine(std::string_view input) {
  using namespace workspace::git;
  const auto config = parse_config(input);
  if (!config) return;
  require(parse_config(write_config(*config)) == config);
  for (const Entry& entry : *config) {
    require(entry.is_one_of(entry.section + (entry.subsection ? ".*.*" : ".*")));
  }
}

}  // namespace devbox::fuzz
