#include "config/data/profiles.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "config/data/builtin.hpp"
#include "config/guess.hpp"
#include "sys/error.hpp"

namespace devbox::config {
namespace {

Document parse(const Builtin& file, std::string_view profile = {}) {
  return {fmt::format("profile {}", profile), std::string(file.text)};
}

/// The strings of a member that is one string or a list.
std::vector<std::string> strings_of(const Document& document, std::string_view key) {
  const Json* json = document.root().find(key);
  if (json == nullptr) return {};
  if (json->kind == Json::Kind::string) return {json->text};
  std::vector<std::string> strings;
  strings.reserve(json->items.size());
  for (const Json& item : json->items) strings.push_back(item.text);
  return strings;
}

void add_documents(std::vector<Document>& documents, const Builtin& file,
                   std::string_view profile) {
  Document own = parse(file, profile);
  for (const std::string& base : strings_of(own, "extends")) {
    const Builtin* extended = find_builtin("profiles", base);
    if (extended == nullptr) own.fail(0, "extends the unknown profile " + base);
    add_documents(documents, *extended, profile);
  }
  documents.push_back(std::move(own));
}

void add_agent_settings(const Json& setup, std::vector<std::string>& paths) {
  for (const Json& file : setup.find("files")->items) paths.push_back(file.name);
  for (const Json& shared : setup.find("share")->items) paths.push_back(shared.text);
  if (const Json* instructions = setup.find("briefing")) paths.push_back(instructions->text);
}

}  // namespace

std::vector<std::string_view> profile_names() {
  auto names = builtin_names("profiles");
  // These exist only to be extended.
  std::erase_if(names, [](std::string_view name) { return name.starts_with('_'); });
  return names;
}

std::string_view profile_for(std::string_view program) {
  if (program.empty() || program.starts_with('_')) return {};
  if (const Builtin* named = find_builtin("profiles", program)) return named->name;
  const std::string quoted = fmt::format("\"{}\"", program);
  for (const Builtin& file : builtins()) {
    if (file.kind != "profiles" || file.text.find(quoted) == std::string_view::npos) continue;
    if (std::ranges::count(strings_of(parse(file), "commands"), program) > 0) return file.name;
  }
  return {};
}

std::vector<std::string> profiled_programs() {
  std::vector<std::string> programs;
  for (const std::string_view name : profile_names()) {
    programs.emplace_back(name);
    for (std::string& other : strings_of(parse(*find_builtin("profiles", name)), "commands")) {
      if (other != name) programs.push_back(std::move(other));
    }
  }
  return programs;
}

std::vector<Document> profile_documents(std::string_view name) {
  const Builtin* profile = find_builtin("profiles", name);
  if (profile == nullptr) {
    const auto names = profile_names();
    throw sys::Error(fmt::format("unknown profile \"{}\"{}", name, did_you_mean(name, names)),
                     fmt::format("use one of: {}, none", fmt::join(names, ", ")));
  }
  std::vector<Document> documents;
  add_documents(documents, *profile, name);
  return documents;
}

std::vector<std::string> extended_profiles(std::string_view name) {
  return strings_of(parse(*find_builtin("profiles", name)), "extends");
}

const Json& package_manager_table(std::string_view name) {
  static const Document data = parse(*find_builtin("files", "package_managers"));
  return *data.root().find(name);
}

std::map<std::string, std::vector<std::string>> file_names() {
  std::map<std::string, std::vector<std::string>> lists;
  const Document common = parse(*find_builtin("files", "names"));
  for (const Json& list : common.root().items) lists[list.name] = strings_of(common, list.name);
  for (const Builtin& file : builtins()) {
    if (file.kind != "profiles" || file.text.find("\"guarded\"") == file.text.npos) continue;
    const Document profile = parse(file);
    for (const char* key : {"guarded", "agent_settings"})
      std::ranges::move(strings_of(profile, key), std::back_inserter(lists[key]));
    if (const Json* setup = profile.root().find("setup"))
      add_agent_settings(*setup, lists["user_settings"]);
  }
  for (const Json& source : package_manager_table("sources").items) {
    if (const Json* file = source.find("file"); file != nullptr && file->text.starts_with("~/"))
      lists["user_settings"].push_back(file->text.substr(2));
  }
  return lists;
}

}  // namespace devbox::config
