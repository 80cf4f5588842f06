#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "sys/file.hpp"

namespace devbox::sandbox {

struct Owner {
  int pid;  ///< As the sandbox numbers it.
  std::string command;
};

/// Names a process by its program and, for an interpreter, its script; never by its arguments.
/// A script of an installed package is named with it: "node install.js in node_modules/x".
std::string describe_command(std::span<const std::string_view> words, const sys::Path& directory);

/// Finds the process that holds a socket. Any thread may call it.
class Owners {
 public:
  /// Names a process, given a way to read the files of any in /proc.
  using Describe = std::string (*)(int pid, const std::function<std::string(int, const char*)>&);

  /// `processes` is the sandbox's /proc, and must outlive this. Without `describe`, a process is
  /// named by its command.
  explicit Owners(int processes, Describe describe = nullptr)
      : processes_(processes), describe_(describe) {}

  /// Nothing if no process holds the socket any longer.
  std::optional<Owner> find(std::uint32_t inode);

 private:
  struct Holder {
    int pid = 0;
    int fd = 0;
  };

  std::optional<Holder> locate(std::uint32_t inode);
  std::optional<std::uint32_t> inode_at(Holder holder) const;
  bool scan(int pid, std::uint32_t inode);

  int processes_;
  Describe describe_;
  std::mutex mutex_;
  Holder last_;
  /// The sockets that scans have met, since connections come in bursts.
  std::unordered_map<std::uint32_t, Holder> seen_;
};

}  // namespace devbox::sandbox
