#include "workspace/gate/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "sys/text.hpp"

namespace devbox::workspace {
namespace {

using sys::Path;

constexpr std::size_t names_per_list = 8;
/// So that a sandbox cannot bury one finding under others.
constexpr std::size_t lines_per_topic = 10;

void add_lines(std::vector<std::string>& lines, const std::map<Path, std::string>& texts,
               const config::Locations& locations) {
  std::size_t count = 0;
  for (const auto& [path, text] : texts) {
    if (++count <= lines_per_topic) lines.push_back(short_name(path, locations) + ' ' + text);
  }
  if (count > lines_per_topic) lines.push_back(fmt::format("and {} more", count - lines_per_topic));
}

}  // namespace

std::string short_name(const Path& path, const config::Locations& locations) {
  if (!sys::is_within(path, locations.project)) return config::display_path(path, locations);
  return path.lexically_relative(locations.directory);
}

std::string short_list(const std::vector<std::string>& names) {
  const auto shown = static_cast<std::ptrdiff_t>(std::min(names.size(), names_per_list));
  std::string text = fmt::format("{}", fmt::join(names.begin(), names.begin() + shown, ", "));
  if (names.size() > names_per_list)
    text += fmt::format(" and {} more", names.size() - names_per_list);
  return text;
}

std::vector<std::string> Summary::lines(const config::Locations& locations) const {
  std::vector<std::string> lines;
  add_lines(lines, failures, locations);
  add_lines(lines, passed, locations);
  std::vector<std::string> names;
  names.reserve(held.size());
  for (const Path& path : held) names.push_back(short_name(path, locations));
  std::string list = short_list(names);
  if (const std::size_t count = held_in_dependencies.size(); count > 0) {
    list += fmt::format("{}{} file{} in dependencies", list.empty() ? "" : ", and ", count,
                        count == 1 ? "" : "s");
  }
  if (!list.empty())
    lines.push_back(fmt::format("held in the sandbox: {}; to review: devbox changes", list));
  return lines;
}

std::string Summary::stand_in_line(const config::Locations& locations,
                                   std::string_view verb) const {
  if (stand_ins.empty()) return {};
  std::vector<std::string> names;
  for (const auto& [path, keys] : stand_ins) {
    names.push_back(short_name(path, locations));
    if (!keys.empty() && stand_ins.size() <= 3) names.back() += " (" + short_list(keys) + ')';
  }
  const auto& [path, keys] = *stand_ins.begin();
  std::string glob =
      sys::is_within(path, locations.project) ? path.lexically_relative(locations.project) : path;
  if (!keys.empty()) glob += ':' + keys.front();
  return fmt::format("the sandbox {} stand-ins for {}; to show a real one: --reveal {}", verb,
                     short_list(names), sys::shell_word(glob));
}

}  // namespace devbox::workspace
