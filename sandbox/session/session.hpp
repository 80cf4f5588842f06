#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "sandbox/session/notice_queue.hpp"
#include "sandbox/session/output_file.hpp"
#include "sys/file.hpp"

namespace devbox::sandbox {

class ImageSource;

struct Command {
  sys::Path directory;
  sys::Path program;  ///< A bare name is looked up on the command's `PATH`.
  std::vector<std::string> arguments;
  std::map<std::string, std::string> environment;
  /// Those that are terminals are replaced by a pty, and files for output by pipes.
  std::array<int, 3> streams{0, 1, 2};
  /// If set, told before devbox follows the command into a stop, and again when it goes on.
  std::function<void(bool suspended)> on_suspension;
  /// If set, takes the images that the user pastes into the terminal.
  ImageSource* pasted_images = nullptr;
};

struct CommandResult {
  int status;           ///< As a shell would report it.
  std::string failure;  ///< Why the command did not start, or its output was lost, if so.
  /// The command died of SIGINT under a shell, which stops a loop only if devbox dies of it too.
  bool interrupted = false;
  /// Those that processes which the command left behind can still write to.
  std::vector<OutputFile> open_outputs;
};

/// Runs `command` through a socket to the sandbox's init, and stands in for it on the host until
/// it ends: signals, suspension and the terminal are relayed. Notices go to stderr; those that
/// would disturb a full-screen program wait for the end. Other threads must have signals blocked.
CommandResult run_session(int socket, const Command& command, NoticeQueue& notices);

}  // namespace devbox::sandbox
