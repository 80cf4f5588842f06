#include "sandbox/fork/patch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/limits.hpp"
#include "sys/error.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox::fork {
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

std::string mode_lines(const Change& change) {
  const auto mode = [](const Node& node) {
    return node.is_link() ? S_IFLNK : node.mode & (S_IFMT | ACCESSPERMS);
  };
  if (change.is_addition()) return fmt::format("new file mode {:06o}\n", mode(change.ours));
  if (change.is_deletion()) return fmt::format("deleted file mode {:06o}\n", mode(change.theirs));
  if (mode(change.ours) == mode(change.theirs)) return {};
  return fmt::format("old mode {:06o}\nnew mode {:06o}\n", mode(change.theirs), mode(change.ours));
}

/// Nothing if it is too large.
std::optional<std::string> side(const Subtree& tree, const std::string& path, const Node& node) {
  if (!node.is_file() && !node.is_link()) return "";
  return tree.content(path, node, config::limits::fork_diff_bytes);
}

}  // namespace

std::string Patcher::text(const Comparison& comparison, const Change& change,
                          const std::string& label) const {
  const std::string name = sys::printable(label);
  std::string head = fmt::format("diff --git a/{0} b/{0}\n{1}", name, mode_lines(change));
  if (change.secret) return head + "The content is masked\n";
  const auto before = side(comparison.host, change.path, change.theirs);
  const auto after = side(comparison.upper, change.path, change.ours);
  if (before && before == after) return head;
  if (!before || !after || before->find('\0') != before->npos || after->find('\0') != after->npos) {
    return head + fmt::format("{} files differ: {} bytes on the host, {} in the fork\n",
                              before && after ? "Binary" : "Large", change.theirs.size,
                              change.ours.size);
  }
  return head + fmt::format("--- {}\n+++ {}\n{}", change.theirs ? "a/" + name : "/dev/null",
                            change.ours ? "b/" + name : "/dev/null", inert(hunks(*before, *after)));
}

std::string Patcher::hunks(const std::string& before, const std::string& after) const {
  if (before.empty()) return whole(after, '+');
  if (after.empty()) return whole(before, '-');
  const sys::Descriptor old_file = sys::memory_file(before);
  const sys::Descriptor new_file = sys::memory_file(after);
  const sys::Captured result =
      sys::capture({.program = program_,
                    .arguments = {"diff", "-a", "-u", "/proc/self/fd/3", "/proc/self/fd/4"},
                    .descriptors = {-1, -1, -1, old_file.get(), new_file.get()}},
                   config::limits::fork_diff_time, 8 * config::limits::fork_diff_bytes);
  const std::size_t first = result.output.find("\n@@");
  if (result.status != 1 || first == std::string::npos) {
    throw sys::Error(fmt::format("{} failed: {}", program_.native(), sys::trim(result.errors)));
  }
  return result.output.substr(first + 1);
}

}  // namespace devbox::sandbox::fork
