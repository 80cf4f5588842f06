#include "sandbox/owners.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <vector>

#include "config/limits.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox {
namespace {

constexpr std::size_t longest_name = 128;

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_interpreter(std::string_view program) {
  return is_among(program.substr(0, program.find_first_of("0123456789")),
                  {"node", "nodejs", "bun", "deno", "python", "pypy", "ruby", "perl", "php", "lua",
                   "java", "sh", "bash", "dash", "zsh"});
}

/// After such a flag there is no script, and the first word is an argument.
bool gives_program(std::string_view flag) {
  return flag.starts_with("--process-") ||
         is_among(flag.substr(0, flag.find('=')),
                  {"--eval", "--print", "--run", "--module", "--file"});
}

/// The word that names an interpreter's script. Past a flag that is not known to stand alone, a
/// word could be code or a secret, so there is none.
std::string_view script_of(std::string_view program, std::span<const std::string_view> arguments) {
  for (const std::string_view word : arguments) {
    if (is_among(word, {"-m", "-jar", "-u", "-I", "-x", "-w", "--"})) continue;
    if (word == "-B" && program.starts_with("py")) continue;
    if (word == "run" && is_among(program, {"bun", "deno"})) continue;
    if (gives_program(word)) return {};
    if (word.starts_with("--") && word.find('=') != std::string_view::npos) continue;
    if (word.starts_with("--no-") || word.starts_with("--enable-")) continue;
    return word.starts_with('-') || word.find("://") != std::string_view::npos ? "" : word;
  }
  return {};
}

/// "node_modules/NAME" for the innermost package around `path`, or nothing.
std::string package_of(const std::string& path) {
  constexpr std::string_view marker = "/node_modules/";
  const std::size_t at = path.rfind(marker);
  if (at == std::string::npos) return {};
  const std::size_t name = at + marker.size();
  if (path[name] == '.') return {};
  std::size_t end = path.find('/', name);
  if (path[name] == '@' && end != std::string::npos) end = path.find('/', end + 1);
  return path.substr(at + 1, std::min(end - at - 1, longest_name));
}

/// The entries of a /proc directory that are numbers, highest first.
std::vector<int> numbers_in(int processes, const std::string& name) {
  const auto directory = sys::open_at(processes, name, O_DIRECTORY, sys::Links::refuse);
  std::vector<int> numbers;
  alignas(dirent64) std::array<char, 16384> block;
  for (ssize_t size = 0; (size = ::getdents64(directory.get(), block.data(), block.size())) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(block.data() + at);
      if (const auto n = sys::parse_number(entry->d_name)) numbers.push_back(static_cast<int>(*n));
      at += entry->d_reclen;
    }
  }
  std::ranges::reverse(numbers);
  return numbers;
}

std::string start_of(int processes, const std::string& name) {
  const sys::Descriptor file(::openat(processes, name.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 4096> block;
  const ssize_t size = ::read(file.get(), block.data(), block.size());
  return {block.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

std::optional<std::string> link_at(int processes, const std::string& name) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = ::readlinkat(processes, name.c_str(), target.data(), target.size());
  if (size < 0) return std::nullopt;
  return std::string(target.data(), static_cast<std::size_t>(size));
}

std::optional<std::uint32_t> number_after(std::string_view text, std::string_view label, char end) {
  const std::size_t at = text.find(label);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(at + label.size());
  return sys::parse_number(text.substr(0, text.find(end)));
}

}  // namespace

std::string describe_command(std::span<const std::string_view> words, const sys::Path& directory) {
  if (words.empty()) return {};
  // A program that sets its title, as npm does, puts its arguments into the first word.
  const std::string_view title = words[0];
  const bool is_path = title.starts_with('/') && words.size() > 1 && !words[1].empty();
  const std::string_view program = is_path ? title : title.substr(0, title.find(' '));
  std::string text(base_name(program).substr(0, longest_name));
  const std::string_view script = is_interpreter(text) ? script_of(text, words.subspan(1)) : "";
  if (!script.empty()) text += fmt::format(" {}", base_name(script).substr(0, longest_name));
  // A package manager runs an install script in its package's directory.
  if (const std::string package = package_of(directory); !package.empty()) {
    return fmt::format("{} in {}", text, package);
  }
  const std::string package = package_of(
      (directory / (script.empty() ? program : script)).lexically_normal().parent_path());
  return package.empty() ? text : fmt::format("{} from {}", text, package);
}

std::optional<Owner> Owners::find(std::uint32_t inode) {
  const std::lock_guard lock(mutex_);
  const auto holder = locate(inode);
  if (!holder) return std::nullopt;
  last_ = *holder;
  if (describe_ != nullptr) {
    return Owner{last_.pid, describe_(last_.pid, [this](int pid, const char* file) {
                   return start_of(processes_, fmt::format("{}/{}", pid, file));
                 })};
  }
  const std::string line = start_of(processes_, fmt::format("{}/cmdline", last_.pid));
  const auto directory = link_at(processes_, fmt::format("{}/cwd", last_.pid));
  std::string command = describe_command(sys::split(line, '\0'), directory.value_or("/"));
  if (command.empty()) command = sys::trim(start_of(processes_, fmt::format("{}/comm", last_.pid)));
  if (command.empty()) return std::nullopt;
  return Owner{last_.pid, std::move(command)};
}

std::optional<Owners::Holder> Owners::locate(std::uint32_t inode) {
  if (const auto known = seen_.find(inode); known != seen_.end()) {
    if (inode_at(known->second) == inode) return known->second;
  }
  // A client mostly takes the descriptor that it just closed, or the next one.
  for (const Holder guess : {last_, Holder{last_.pid, last_.fd + 1}}) {
    if (inode_at(guess) == inode) return guess;
  }
  if (scan(last_.pid, inode)) return seen_.at(inode);
  for (const int pid : numbers_in(processes_, ".")) {
    if (pid != last_.pid && scan(pid, inode)) return seen_.at(inode);
  }
  return std::nullopt;
}

std::optional<std::uint32_t> Owners::inode_at(Holder holder) const {
  const auto target = link_at(processes_, fmt::format("{}/fd/{}", holder.pid, holder.fd));
  if (target) return number_after(*target, "socket:[", ']');
  if (errno != EACCES) return std::nullopt;
  // A process that made itself non-dumpable hides its fd directory, but not fdinfo.
  return number_after(start_of(processes_, fmt::format("{}/fdinfo/{}", holder.pid, holder.fd)),
                      "\nino:\t", '\n');
}

bool Owners::scan(int pid, std::uint32_t inode) {
  if (seen_.size() > 4 * config::limits::connections) seen_.clear();
  bool met = false;
  for (const int fd : numbers_in(processes_, fmt::format("{}/fdinfo", pid))) {
    const auto found = inode_at({pid, fd});
    if (found) seen_[*found] = {pid, fd};
    met = met || found == inode;
  }
  return met;
}

}  // namespace devbox::sandbox
