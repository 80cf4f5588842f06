#include "workspace/gate/git_patterns.hpp"

#include <fmt/format.h>

#include "workspace/git/old_objects.hpp"

namespace devbox::workspace {
namespace {

using sys::Path;

constexpr std::string_view first_line = "# devbox: masked files\n";
constexpr std::string_view last_line = "# devbox: end\n";
/// git tries each pattern on each file, so more namesakes than this share one.
constexpr std::size_t most_namesakes = 64;

/// For gitignore(5). It has no white space, which attributes cannot take.
std::string escaped(std::string_view name) {
  std::string pattern;
  for (const char c : name) {
    if (c == '*' || c == '?' || c == '[' || c == '\\') pattern += '\\';
    pattern += static_cast<unsigned char>(c) <= ' ' ? '?' : c;
  }
  return pattern;
}

/// What the namesakes of a masked file match. Elsewhere it takes in no file with an ordinary name.
std::string shared_pattern(const Path& relative) {
  const std::string extension = relative.extension();
  if (is_secret_name('a' + extension)) return '*' + escaped(extension);
  if (is_secret_name(relative.filename().native()))
    return "**/" + escaped(relative.filename().native());
  if (extension.empty()) return '/' + escaped(relative.native());
  return escaped(("/" / relative).remove_filename().native()) + '*' + escaped(extension);
}

/// A tracked file may have a filter of its own, which must stay, unless the sandbox reads its blob
/// in its place: that has been through the filter, and git-crypt's would encrypt it twice.
bool keeps_own_filter(History& history, const Path& path) {
  const auto id = history.tracked_id(path);
  if (id == "") return false;
  const Snapshot file = Snapshot::of(path, config::limits::masked_file_bytes);
  return !id || !file.is_file() || !file.whole || git::is_blob(*id, file.content);
}

}  // namespace

const std::string& GitPatterns::lines_for(const Path& path, Guard guard) {
  if (std::exchange(version_, secrets_.version()) != version_ || lines_.size() > 1000)
    lines_.clear();
  if (const auto found = lines_.find(path); found != lines_.end()) return found->second;
  std::map<std::string, std::vector<std::string>> namesakes;
  std::set<std::string> tracked;
  Path directory;
  std::optional<git::Repository> repository;
  for (const auto& [secret, keys] : secrets_.concealed()) {
    if (std::exchange(directory, secret.parent_path()) != secret.parent_path())
      repository = history_.repository_of(secret);
    if (!repository || repository->common != path.parent_path().parent_path()) continue;
    const Path relative = secret.lexically_relative(repository->work_tree);
    const std::string name = shared_pattern(relative);
    if (guard == Guard::git_attributes && keeps_own_filter(history_, secret)) {
      tracked.insert(name);
    } else {
      namesakes[name].push_back('/' + escaped(relative.native()));
    }
  }
  const std::string ending =
      guard == Guard::git_exclude ? "\n" : fmt::format(" filter={}\n", mask_filter);
  std::string lines;
  for (const auto& [name, patterns] : namesakes) {
    if (patterns.size() > most_namesakes && !tracked.contains(name)) {
      lines += name + ending;
      continue;
    }
    for (const std::string& pattern : patterns) lines += pattern + ending;
  }
  return lines_[path] = lines.empty() ? "" : fmt::format("{}{}{}", first_line, lines, last_line);
}

std::string GitPatterns::strip(std::string_view text) {
  const std::size_t start = text.find(first_line);
  const std::size_t end = text.find(last_line, start);
  if (end == text.npos) return std::string(text);
  return std::string(text.substr(0, start)).append(text.substr(end + last_line.size()));
}

}  // namespace devbox::workspace
