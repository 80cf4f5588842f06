#include "sandbox/containers/names.hpp"

#include <algorithm>

#include "sandbox/containers/paths.hpp"
#include "sys/text.hpp"

namespace devbox::sandbox::containers {
namespace {

constexpr int most_ancestors = 32;
constexpr std::size_t longest_name = 128;

bool is_program(std::span<const std::string_view> words, std::string_view name) {
  return words[0].substr(words[0].rfind('/') + 1) == name;
}

std::string_view value_of(std::span<const std::string_view> words, std::string_view flag) {
  const auto found = std::ranges::find(words, flag);
  return words.end() - found > 1 ? found[1] : "";
}

std::string called(std::string_view container) {
  return "container " + std::string(container.substr(0, longest_name));
}

int parent_in(std::string_view status) {
  constexpr std::string_view label = "\nPPid:\t";
  const std::size_t at = status.find(label);
  if (at == std::string_view::npos) return 0;
  status.remove_prefix(at + label.size());
  return static_cast<int>(sys::parse_number(status.substr(0, status.find('\n'))).value_or(0));
}

}  // namespace

std::string_view container_of_monitor(std::span<const std::string_view> words) {
  return is_program(words, "conmon") ? value_of(words, "-n") : "";
}

std::string describe_engine_process(int pid,
                                    const std::function<std::string(int, const char*)>& file_of) {
  std::string description = "container engine";
  // The outermost counts, since a process in a container can call itself anything.
  for (int depth = 0; depth < most_ancestors && pid > 1; ++depth) {
    const std::string line = file_of(pid, "cmdline");
    const auto words = sys::split(line, '\0');
    const std::string_view link = value_of(words, "--pid");
    if (const auto name = container_of_monitor(words); !name.empty()) {
      description = called(name);
    } else if (depth == 0 && link.starts_with(links_directory)) {
      description = called(link.substr(link.rfind('/') + 1));
    }
    pid = parent_in(file_of(pid, "status"));
  }
  return description;
}

}  // namespace devbox::sandbox::containers
