#include "sandbox/guard/report.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace devbox::sandbox {
namespace {

constexpr std::size_t lines_per_topic = 30;
constexpr std::size_t names_per_list = 12;

}  // namespace

void Report::add(const std::string& topic, const std::string& subject, std::string line) {
  topics_[topic][subject] = std::move(line);
}

void Report::extend(const std::string& topic, const std::string& subject, const std::string& text) {
  const auto line = topics_[topic].find(subject);
  if (line != topics_[topic].end()) line->second += text;
}

std::vector<std::string> Report::take() {
  std::vector<std::string> lines;
  for (auto& [topic, subjects] : std::exchange(topics_, {})) {
    std::size_t count = 0;
    for (auto& [subject, line] : subjects) {
      if (++count <= lines_per_topic) lines.push_back(std::move(line));
    }
    if (count > lines_per_topic) {
      lines.push_back(fmt::format("and {} more {}", count - lines_per_topic, topic));
    }
  }
  return lines;
}

std::string Report::name(const sys::Path& path) const {
  if (!sys::is_within(path, locations_.project)) return config::display_path(path, locations_);
  return path.lexically_relative(locations_.directory);
}

std::string Report::list(const std::vector<std::string>& names) {
  const auto shown = static_cast<std::ptrdiff_t>(std::min(names.size(), names_per_list));
  std::string text = fmt::format("{}", fmt::join(names.begin(), names.begin() + shown, ", "));
  if (names.size() > names_per_list) {
    text += fmt::format(" and {} more", names.size() - names_per_list);
  }
  return text;
}

}  // namespace devbox::sandbox
