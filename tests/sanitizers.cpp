/// Linked into every program of a sanitized build, so that these hold in any environment.

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstring>

extern "C" {

/// With the defaults, a proxy under load keeps gigabytes of freed blocks and of their stack traces.
const char* __asan_default_options() {
  return "quarantine_size_mb=16:malloc_context_size=8:max_allocation_size_mb=1024:handle_abort=1";
}

/// The search for leaks needs ptrace, which a process lacks in a sandbox and under strace.
int __lsan_is_turned_off() {
  std::array<char, 1024> status{};
  const int file = ::open("/proc/self/status", O_RDONLY | O_CLOEXEC);
  const bool traced = ::read(file, status.data(), status.size() - 1) > 0 &&
                      std::strstr(status.data(), "TracerPid:\t0\n") == nullptr;
  ::close(file);
  return traced || ::access("/run/devbox/init", F_OK) == 0;
}

const char* __ubsan_default_options() { return "print_stacktrace=1"; }

/// The default pause of a second at exit would add up to many minutes. Forked children end without
/// joining their threads.
const char* __tsan_default_options() {
  return "halt_on_error=1:atexit_sleep_ms=0:report_thread_leaks=0";
}

#ifdef __SANITIZE_THREAD__
/// With TSan's housekeeping thread, a process could enter no user or mount namespace. The linker
/// puts this in place of the runtime's `internal_start_thread`.
void* __wrap__ZN11__sanitizer21internal_start_threadEPFPvS0_ES0_(void* (*)(void*), void*) {
  return nullptr;
}
#endif
}
