// The body of a POST.
#include <nlohmann/json.hpp>

#include "proxy/operations/refusal.hpp"
#include "tests/fuzz/operations.hpp"

namespace devbox::fuzz {

void examine(std::string_view input) {
  proxy::Head head{.method = "POST", .target = "/"};
  head.fields.add("Content-Type", "application/json");
  const auto found = read_as(config::Api::mcp, head, input);
  if (found.read.empty() || input.empty()) return;

  // A parser that lets the last of two keys win finds no other call.
  const auto root = nlohmann::json::parse(input);
  const auto check = [&](const nlohmann::json& message) {
    if (!message.contains("method") || message["method"] != "tools/call") return;
    const auto word =
        config::operation_word("tool", message.at("params").at("name").get<std::string>());
    require((" " + found.words.text() + " ").find(" " + word + " ") != std::string::npos);
  };
  if (!root.is_array()) check(root);
  if (root.is_array()) std::for_each(root.begin(), root.end(), check);

  const auto reply = refusal_for(head, found, {403, "no_rule", found.words.text()});
  require(!reply || nlohmann::json::accept(reply->body));
}

}  // namespace devbox::fuzz
