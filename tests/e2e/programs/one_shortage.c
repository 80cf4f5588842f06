// Preloaded, this fails one openat2 of the view's server, the $FAILING_CALL-th, as if the system
// had no descriptor left, and then writes to $FAILED. strace cannot single that process out.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic int calls_left;
static int call;
static const char* mark;
static int failed;

long syscall(long number, ...) {
  if (number == SYS_openat2 && calls_left > 0 && --calls_left == 0) {
    write(failed, "x", 1);
    errno = ENFILE;
    return -1;
  }
  long given[6];
  va_list arguments;
  va_start(arguments, number);
  for (int i = 0; i < 6; ++i) given[i] = va_arg(arguments, long);
  va_end(arguments);
  long (*const real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
  return real(number, given[0], given[1], given[2], given[3], given[4], given[5]);
}

// Before the server scrubs its environment.
__attribute__((constructor)) static void read_environment(void) {
  if (getenv("FAILED") == NULL) return;
  call = atoi(getenv("FAILING_CALL"));
  mark = strdup(getenv("FAILED"));
}

// The server starts with this, and can open no such file later.
mode_t umask(mode_t mask) {
  char name[16];
  prctl(PR_GET_NAME, name);
  if (strcmp(name, "devbox-view") == 0) {
    calls_left = call;
    failed = open(mark, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  }
  return (mode_t)syscall(SYS_umask, mask);
}
