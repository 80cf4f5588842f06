#include "sandbox/engine_process.hpp"

#include <fcntl.h>
#include <sys/syscall.h>

#include <csignal>

#include "sandbox/containers/names.hpp"
#include "sys/error.hpp"
#include "sys/message.hpp"
#include "sys/readable.hpp"
#include "sys/unix_socket.hpp"

namespace devbox::sandbox {

EngineProcess::EngineProcess(Helper& helper, const Cgroup& cgroup, pid_t init,
                             sys::Descriptor seccomp_filter, sys::Descriptor landlock_ruleset) {
  auto ends = sys::make_socket_pair();
  progress_ = std::move(ends.first);
  const sys::Descriptor errors = sys::memory_file({});
  helper.start_engine({sys::Descriptor(::fcntl(errors.get(), F_DUPFD_CLOEXEC, 0)),
                       std::move(ends.second), sys::watch_process(init), std::move(seccomp_filter),
                       std::move(landlock_ruleset)});
  char byte = 0;
  std::array<int, 2> given{};
  if (sys::receive_message(progress_.get(), {&byte, 1}, given) > 0) {
    processes_.reset(given[1]);
    owners_.emplace(processes_.get(), containers::describe_engine_process);
    const pid_t engine = sys::peer_process(sys::Descriptor(given[0]).get());
    process_ = sys::watch_process(engine);
    cgroup.add(engine);
    if (sys::send_message(progress_.get(), "+") &&
        sys::receive_message(progress_.get(), {&byte, 1}) > 0)
      return;
  }
  throw sys::Error("cannot start the container engine: " + sys::last_words(errors.get()));
}

bool EngineProcess::end() {
  ::syscall(SYS_pidfd_send_signal, process_.get(), SIGKILL, nullptr, 0);
  sys::await_readable(process_.get());
  char byte = 0;
  return sys::receive_message(progress_.get(), {&byte, 1}, {}, MSG_DONTWAIT) > 0;
}

}  // namespace devbox::sandbox
