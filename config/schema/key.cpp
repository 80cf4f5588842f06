#include "config/schema/key.hpp"

#include <fmt/core.h>

#include "sys/error.hpp"
#include "sys/text.hpp"

namespace devbox::config {

std::vector<std::string> types::read_command(const Value& value) {
  std::vector<std::string> words;
  value.expect(Json::Kind::array, "a list of a program and its arguments");
  for (const Value& item : value.items()) words.push_back(item.text());
  if (words.empty() || words[0].empty()) value.fail("the command names no program");
  for (std::string& word : words) {
    // The rest stays as it is, since it may be a shell's script with a URL in it.
    if (word.starts_with("~/")) word.replace(0, 1, value.layer.locations.home.native());
  }
  return words;
}

void types::check_variable_name(const Value& value, std::string_view name) {
  constexpr std::string_view letters =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";
  if (name.empty() || name.find_first_not_of(letters) != name.npos ||
      (name[0] >= '0' && name[0] <= '9')) {
    value.fail(fmt::format("\"{}\" is not the name of a variable", name.substr(0, name.find('='))),
               "use letters, digits and underscores; values go in \"env.set\"");
  }
}

Rule types::read_rule(const Value& value) {
  const std::string& written = value.text();
  try {
    Rule result = Rule::parse(written);
    result.source = value.source();
    return result;
  } catch (const sys::Error& error) {
    // What stands before an @ may be a password.
    const bool quotable = written.find('@') == written.npos && written.size() < 200;
    value.fail(
        fmt::format("bad rule{}: {}", quotable ? " " + json_string(written) : "", error.what()),
        error.remedy());
  }
}

bool Key::grants(const Json& value) const {
  return who != Who::anyone &&
         (harmless.empty() || !sys::equals_ignoring_case(sys::trim(value.text), harmless));
}

bool Key::restricts(const Json& value) const {
  if (!grants(value)) return true;
  if (restricting.empty()) return false;
  return std::ranges::any_of(sys::split(restricting, ' '), [&](std::string_view word) {
    return word == "*" || sys::equals_ignoring_case(sys::trim(value.text), word);
  });
}

const std::vector<Key>& all_keys() {
  static const std::vector<Key> keys = [] {
    std::vector<Key> all;
    for (const auto table : {network_keys, sandbox_keys, secret_keys, traffic_keys, log_keys,
                             profile_keys, organisation_keys}) {
      for (Key& key : table()) all.push_back(std::move(key));
    }
    return all;
  }();
  return keys;
}

}  // namespace devbox::config
