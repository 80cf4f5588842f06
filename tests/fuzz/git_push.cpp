// The body of a push.
#include "proxy/operations/git_push.hpp"

#include "tests/fuzz/operations.hpp"

namespace devbox::fuzz {

void examine(std::string_view input) {
  const proxy::Head head{.method = "POST", .target = "/", .length = input.size()};
  const auto whole = read_as(config::Api::git, head, input);

  // What the proxy reads ahead says all that the whole body does.
  proxy::operations::PushStart start;
  std::size_t size = 0;
  while (size < input.size() && !start.is_in(input.substr(0, size))) ++size;
  const auto ahead = read_as(config::Api::git, head, input.substr(0, size));
  require(ahead.words.text() == whole.words.text() && ahead.refs == whole.refs);
  require(push_rejection(whole, "message", "reason").ends_with("0000"));
}

}  // namespace devbox::fuzz
