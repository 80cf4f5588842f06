// Preloaded, this fails one openat2 of the file guard, the $FAILING_CALL-th, as if the system had
// no descriptor left, and then makes the file $FAILED. strace cannot single that process out.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int calls_left;

long syscall(long number, ...) {
  if (number == SYS_openat2 && calls_left > 0 && --calls_left == 0) {
    mknod(getenv("FAILED"), S_IFREG | 0600, 0);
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

// The guard starts with this.
int close_range(unsigned first, unsigned last, int flags) {
  calls_left = atoi(getenv("FAILING_CALL"));
  return (int)syscall(SYS_close_range, first, last, flags);
}
