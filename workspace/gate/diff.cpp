#include "workspace/gate/diff.hpp"

#include <fmt/core.h>

#include "config/limits.hpp"
#include "sys/error.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace devbox::workspace {
namespace {

/// Keeps lines and tabs.
std::string inert(std::string_view text) {
  std::string result;
  for (std::size_t end = 0; (end = text.find_first_of("\n\t")) != text.npos;) {
    (result += sys::printable(text.substr(0, end))) += text[end];
    text.remove_prefix(end + 1);
  }
  return result + sys::printable(text);
}

/// The one hunk for a file that the other side lacks.
std::string whole(std::string_view text, char sign) {
  auto lines = sys::split(text, '\n');
  const bool ends_line = lines.back().empty();
  if (ends_line) lines.pop_back();
  std::string hunk = sign == '+' ? fmt::format("@@ -0,0 +1,{} @@\n", lines.size())
                                 : fmt::format("@@ -1,{} +0,0 @@\n", lines.size());
  for (const std::string_view line : lines) ((hunk += sign) += line) += '\n';
  return ends_line ? hunk : hunk + "\\ No newline at end of file\n";
}

std::string mode_lines(mode_t before, mode_t after) {
  const auto shown = [](mode_t mode) {
    return S_ISLNK(mode) ? S_IFLNK : mode & (S_IFMT | ACCESSPERMS);
  };
  if (before == 0) return fmt::format("new file mode {:06o}\n", shown(after));
  if (after == 0) return fmt::format("deleted file mode {:06o}\n", shown(before));
  if (shown(before) == shown(after)) return {};
  return fmt::format("old mode {:06o}\nnew mode {:06o}\n", shown(before), shown(after));
}

}  // namespace

Differ::Differ(const sys::Path& project) {
  const auto program = sys::find_host_program("diff", {&project, 1});
  if (!program) throw sys::Error("diff is not installed", "install diffutils");
  program_ = *program;
}

std::string Differ::head(const std::string& label, mode_t before, mode_t after) {
  return fmt::format("diff --git a/{0} b/{0}\n{1}", sys::printable(label),
                     mode_lines(before, after));
}

std::string Differ::text(const std::string& label, const Snapshot& before, const Snapshot& after,
                         Binary binary) const {
  const std::string name = sys::printable(label);
  std::string start = head(label, before.mode, after.mode);
  const bool whole = before.whole && after.whole &&
                     std::max(before.size, after.size) <= config::limits::diff_bytes;
  if (whole && before.content == after.content) return start;
  if (!whole || (binary == Binary::named &&
                 (before.content + after.content).find('\0') != std::string::npos)) {
    return start + fmt::format("{} files differ: {} bytes before, {} after\n",
                               whole ? "Binary" : "Large", before.size, after.size);
  }
  return start + fmt::format("--- {}\n+++ {}\n{}", before.exists() ? "a/" + name : "/dev/null",
                             after.exists() ? "b/" + name : "/dev/null",
                             inert(hunks(before.content, after.content)));
}

std::string Differ::hunks(const std::string& before, const std::string& after) const {
  if (before.empty()) return whole(after, '+');
  if (after.empty()) return whole(before, '-');
  const sys::Descriptor old_file = sys::memory_file(before);
  const sys::Descriptor new_file = sys::memory_file(after);
  const sys::Captured result =
      sys::capture({.program = program_,
                    .arguments = {"diff", "-a", "-u", "/proc/self/fd/3", "/proc/self/fd/4"},
                    .descriptors = {-1, -1, -1, old_file.get(), new_file.get()}},
                   config::limits::diff_time, 8 * config::limits::diff_bytes);
  const std::size_t first = result.output.find("\n@@");
  if (result.status != 1 || first == std::string::npos) {
    throw sys::Error(fmt::format("{} failed: {}", program_.native(), sys::trim(result.errors)));
  }
  return result.output.substr(first + 1);
}

}  // namespace devbox::workspace
