#include "workspace/gate/effects.hpp"

#include <nlohmann/json.hpp>

#include <set>

#include "sys/text.hpp"
#include "workspace/git/config.hpp"

namespace devbox::workspace {
namespace {

using Lines = std::vector<std::string>;

void add_commands(const nlohmann::json& value, Lines& commands) {
  if (!value.is_structured()) return;
  std::string command;
  for (const char* key : {"command", "args"}) {
    if (!value.contains(key)) break;
    for (const nlohmann::json& word : value[key]) {
      if (word.is_string()) (command += word.get_ref<const std::string&>()) += ' ';
    }
  }
  if (!command.empty()) commands.emplace_back(sys::trim(command));
  for (const nlohmann::json& inner : value) add_commands(inner, commands);
}

Lines commands_in(const std::string& text) {
  const auto is_shallow = [](int depth, auto, auto&) {
    return std::cmp_less(depth, config::limits::config_depth);
  };
  Lines commands;
  if (text.size() <= config::limits::config_bytes)
    add_commands(nlohmann::json::parse(text, is_shallow, false, true), commands);
  return commands;
}

Lines settings_in(const std::string& text) {
  Lines settings;
  for (const git::Entry& entry : git::parse_config(text).value_or(git::Config()))
    settings.push_back(entry.name() + " = " + entry.value.value_or("true"));
  return settings;
}

Lines lines_in(const std::string& text) {
  Lines lines;
  for (const std::string_view raw : sys::split(text, '\n')) {
    const std::string_view line = sys::trim(raw);
    if (line.find_first_not_of("{}[],") != line.npos && !line.starts_with('#'))
      lines.emplace_back(line);
  }
  return lines;
}

}  // namespace

Lines effects_of(Guard guard, const Snapshot& before, const Snapshot& after) {
  if (after.is_link()) return {"-> " + after.content};
  if (guard == Guard::none || !after.is_file()) return {};
  for (const auto read : {guard == Guard::git_config ? settings_in : commands_in, lines_in}) {
    const Lines old = read(before.content);
    const std::set<std::string_view> known(old.begin(), old.end());
    Lines added = read(after.content);
    std::erase_if(added, [&](const std::string& line) { return known.contains(line); });
    if (!added.empty()) return added;
  }
  return {};
}

}  // namespace devbox::workspace
