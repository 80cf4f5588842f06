// A line for the target, one for the Content-Type, and then the body.
#include "tests/fuzz/operations.hpp"

namespace devbox::fuzz {

void examine(std::string_view input) {
  proxy::Head head{.method = "POST", .target = std::string(take_line(input))};
  const std::string_view type = take_line(input);
  head.fields.add("Content-Type", type);
  const auto found = read_as(config::Api::graphql, head, input);
  if (found.read.empty() || input.empty() || type != "application/graphql") return;

  // No document that reads leaves a string or a bracket open for what follows.
  const auto longer = read_as(config::Api::graphql, head, std::string(input) + "\nmutation{added}");
  require(longer.read.empty() ||
          longer.words.text().find("graphql:mutation.added") != std::string::npos);
}

}  // namespace devbox::fuzz
