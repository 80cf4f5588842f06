#include "workspace/view/lock_kind.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "sys/kernel_setting.hpp"
#include "sys/text.hpp"

namespace devbox::workspace::view {

LockKind lock_kind_of(pid_t thread) {
  // The call's number and its arguments, once the thread sleeps (proc_pid_syscall(5)).
  const std::string call = sys::kernel_setting(fmt::format("/proc/{}/syscall", thread).c_str());
  if (call == "running") return LockKind::not_known_yet;
  const auto words = sys::split(call, ' ');
  if (words.size() < 3 || !words[2].starts_with("0x")) return LockKind::description;
  const auto command =
      static_cast<std::uint32_t>(sys::parse_number(words[2].substr(2), 16).value_or(F_OFD_SETLK));
  return command == F_OFD_SETLK || command == F_OFD_SETLKW ? LockKind::description
                                                           : LockKind::process;
}

}  // namespace devbox::workspace::view
