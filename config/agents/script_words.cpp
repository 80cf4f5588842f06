#include "config/agents/script_words.hpp"

#include <algorithm>

#include "sys/text.hpp"

namespace devbox::config {
namespace {

using Text = std::string_view;

/// Bounds the work on a script that is one long line.
constexpr std::size_t look_back = 200;

/// The end of what stands in front of `at` on its line.
Text line_before(Text script, std::size_t at) {
  const Text before = script.substr(at - std::min(at, look_back), std::min(at, look_back));
  return before.substr(before.rfind('\n') + 1);
}

/// Adds what the code around a file's name says.
void add_use(FileUse& use, Text before, Text after) {
  before = before.substr(0, before.find_last_not_of(" \t\"'=(${") + 1);
  const Text word = before.substr(before.find_last_of(" \t(|;.") + 1);
  const auto readers =
      sys::split("cat source . open require readFile readFileSync --config --file --rules", ' ');
  use.reads = use.reads || before.ends_with('<') || after.starts_with(".read") ||
              (word.starts_with('-') && word.ends_with('f')) ||
              std::ranges::count(readers, word.empty() ? sys::trim(before) : word) > 0 ||
              ((word == "expanduser" || word == "Path") && before.find("open(") != Text::npos);
  use.writes = use.writes || before.ends_with('>');
}

}  // namespace

std::string without_inner_quotes(std::string script) {
  std::size_t kept = 0;
  for (std::size_t at = 0; at < script.size(); ++at) {
    const char last = kept > 0 ? script[kept - 1] : ' ';
    const bool ends_variable = (last >= 'A' && last <= 'Z') || last == '}';
    if (!ends_variable || script.compare(at, 2, "\"/") != 0) script[kept++] = script[at];
  }
  script.resize(kept);
  return script;
}

std::vector<Text> path_like_runs(Text text) {
  const auto is_part = [](unsigned char c) {
    return std::isalnum(c) != 0 || c >= 0x80 ||
           Text("_-./~${}").find(static_cast<char>(c)) != Text::npos;
  };
  std::vector<Text> runs;
  for (auto at = text.begin(); (at = std::find_if(at, text.end(), is_part)) != text.end();) {
    const auto end = std::find_if_not(at, text.end(), is_part);
    runs.emplace_back(at, end);
    at = end;
  }
  return runs;
}

FileUse use_of(Text script, Text name) {
  FileUse use;
  const Text before = line_before(script, name.data() - script.data());
  add_use(use, before, {});
  const std::size_t sign = before.find('=');
  const auto assigned = path_like_runs(before.substr(0, sign));
  if (sign == Text::npos || assigned.empty() || before.find('[') != Text::npos) return use;
  for (const Text run : path_like_runs(script)) {
    const std::size_t start = std::min(run.find_first_not_of("${"), run.size());
    const std::size_t end = std::min(run.find_first_of("}.", start), run.size());
    if (run.substr(start, end - start) == assigned.back())
      add_use(use, line_before(script, run.data() - script.data()), run.substr(end));
  }
  return use;
}

}  // namespace devbox::config
