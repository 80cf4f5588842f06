// Preloaded, this adds seconds to the clocks: those in the file $CLOCK_SHIFTS, as they are now. The
// file is mapped at the start, since libfaketime's rereading cannot work in a confined process.

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const volatile struct {
  int64_t wall;
  int64_t timers;
}* shifts;

__attribute__((constructor)) static void map_shifts(void) {
  const int file = open(getenv("CLOCK_SHIFTS"), O_RDONLY);
  shifts = mmap(NULL, sizeof *shifts, PROT_READ, MAP_SHARED, file, 0);
  close(file);
}

int clock_gettime(clockid_t clock, struct timespec* now) {
  const long result = syscall(SYS_clock_gettime, clock, now);
  if (shifts != NULL && clock == CLOCK_REALTIME) now->tv_sec += shifts->wall;
  if (shifts != NULL && clock == CLOCK_MONOTONIC) now->tv_sec += shifts->timers;
  return (int)result;
}

time_t time(time_t* place) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  if (place != NULL) *place = now.tv_sec;
  return now.tv_sec;
}
