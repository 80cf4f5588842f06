// A masked file, or another tool's settings: each value taken from it is one line, and whatever
// stands before a secret's line, the secret is in neither the file's stand-in nor an excerpt.
#include "config/discover/excerpt.hpp"
#include "config/limits.hpp"
#include "proxy/credentials/masked_values.hpp"
#include "sys/error.hpp"
#include "tests/fuzz/target.hpp"
#include "workspace/rules/stand_in.hpp"

namespace devbox::fuzz {

void examine(std::string_view input) {
  using config::Excerpt;
  for (const auto& [key, value] : proxy::credentials::secret_values_in(input)) {
    require(value.size() >= config::limits::shortest_secret_bytes);
    require(value.find_first_of("\r\n") == value.npos);
  }

  constexpr std::string_view secret = "Zq7Lm2XwRt5Yb8Nc";
  if (input.find(secret) != input.npos) return;
  const std::string text = std::string(input) + "\ntoken = " + std::string(secret) + "\n";
  using workspace::Secret;
  const auto stand_in = [](std::string_view value) { return std::string(value.size(), 'x'); };
  for (const Secret format : {Secret::dotenv, Secret::settings, Secret::strings, Secret::opaque}) {
    const std::string shown = workspace::mask(format, text, {stand_in}).text;
    require(shown.find(secret) == text.npos);
    try {
      workspace::unmask(format, shown, text, stand_in);
    } catch (const sys::Error&) {  // NOLINT(bugprone-empty-catch): a refusal loses nothing.
    }
  }
  using enum Excerpt::Syntax;
  for (const auto syntax : {ini, yarn}) {
    const Excerpt excerpt = Excerpt::of(text, syntax, "registry *.index-url *.registry");
    require(excerpt.text.find(secret) == text.npos);
  }
  require(Excerpt::of("<a>" + std::string(secret) + "</a>" + std::string(input), xml, "+ *.url")
              .text.find(secret) == text.npos);
  require(Excerpt::of("password = '" + std::string(secret) + "'\n" + std::string(input), gradle, "")
              .text.find(secret) == text.npos);
  // Here the secret comes first: after an open quote it would be a part of the input's own value.
  for (const auto syntax : {toml, yaml}) {
    const std::string first =
        (syntax == toml ? "token = '" : "token: '") + std::string(secret) + "'\n";
    const Excerpt excerpt = Excerpt::of(first + std::string(input), syntax, "registry *.registry");
    require(excerpt.text.find(secret) == text.npos);
  }
}

}  // namespace devbox::fuzz
