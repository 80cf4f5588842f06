#pragma once

#include <cstdint>
#include <span>

#include "sys/message.hpp"

/// What devbox and the sandbox's init say to each other. Once a command runs, the init is within
/// its reach, so devbox believes nothing that could harm the host.
namespace devbox::sandbox::init {

/// The init's descriptor of its socket to devbox.
inline constexpr int socket_number = 3;

enum class Kind : std::int32_t {
  // From the init.
  ready,        ///< With the sandbox's /proc, and a socket whose peer is the init.
  done,         ///< Answers `confine`, and `terminal` with the pty's master.
  failed,       ///< Answers any request. The value is errno.
  not_entered,  ///< The command's directory cannot be entered. The value is errno.
  not_run,      ///< The program cannot be executed. The value is errno.
  stopped,      ///< The value is the signal.
  ended,        ///< The value is the wait status.

  // To the init.
  confine,   ///< With the seccomp filter, and the Landlock ruleset if there is one.
  terminal,  ///< Makes a pty the session's controlling terminal.
  pipe,      ///< With a descriptor that the command is to have, under the value as its number.
  /// With the three standard streams and a file of NUL-terminated words: directory, program, as
  /// many arguments as the value says, and the environment.
  run,
  signal_command,
  signal_job,  ///< To the terminal's foreground job, or else the command's process group.
  join,        ///< With a socket on which to serve another session, from `terminal` on.
  resized,     ///< The pty has a new size. Only one that is relayed to a VM needs telling.
};

struct Message {
  Kind kind;
  std::int32_t value = 0;
};

inline bool send(int socket, Message message, std::span<const int> descriptors = {}) {
  return sys::send_message(socket, {reinterpret_cast<const char*>(&message), sizeof message},
                           descriptors);
}

/// False once the other side is gone.
inline bool receive(int socket, Message& message, std::span<int> descriptors = {}) {
  const std::span bytes(reinterpret_cast<char*>(&message), sizeof message);
  return sys::receive_message(socket, bytes, descriptors) == sizeof message;
}

}  // namespace devbox::sandbox::init
