#include "runtime/plan/outer_sandbox.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <set>

#include "config/json.hpp"
#include "config/limits.hpp"
#include "sys/text.hpp"

namespace devbox::runtime {
namespace {

using config::Mode;
using Strings = std::vector<std::string>;

template <typename Texts>
std::string json_list(const Texts& texts) {
  config::Json list{config::Json::Kind::array};
  for (const std::string& text : texts) list.items.push_back({config::Json::Kind::string, text});
  return list.dump();
}

Strings strings_of(const config::Json* list) {
  Strings texts;
  if (list == nullptr) return texts;
  for (const config::Json& item : list->items) texts.push_back(item.text);
  return texts;
}

}  // namespace

std::optional<Mode> mode_named(std::string_view text) {
  for (const Mode mode : {Mode::deny, Mode::loopback, Mode::allow, Mode::all}) {
    if (sys::equals_ignoring_case(text, name(mode))) return mode;
  }
  return std::nullopt;
}

std::string OuterSandbox::describe(const config::Settings& settings) {
  std::set<std::string> presets;
  for (const config::Rule& rule : settings.network.allow) {
    if (rule.text.starts_with('@')) presets.insert(rule.text);
  }
  return fmt::format(R"({{"version": 1, "mode": "{}", "profiles": {}, "presets": {}}})"
                     "\n",
                     name(settings.network.mode), json_list(settings.profile.active),
                     json_list(presets));
}

std::optional<OuterSandbox> OuterSandbox::find() {
  if (::access(path, F_OK) < 0) return std::nullopt;
  const config::Document document(
      path, sys::read_file(path, config::limits::config_bytes, sys::Links::refuse).value());
  const config::Json* mode = document.root().find("mode");
  return OuterSandbox{mode_named(mode != nullptr ? mode->text : "").value_or(Mode::all),
                      strings_of(document.root().find("profiles")),
                      strings_of(document.root().find("presets"))};
}

}  // namespace devbox::runtime
