// Preloaded, this adds seconds to the clocks: those in the file $CLOCK_SHIFTS, as they are now. The
// file is mapped at the start, since libfaketime's rereading cannot work in a confined process. The
// file also says how many times slower the timers' clock goes.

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
  int64_t slowness;
}* shifts;

__attribute__((constructor)) static void map_shifts(void) {
  const int file = open(getenv("CLOCK_SHIFTS"), O_RDONLY);
  shifts = mmap(NULL, sizeof *shifts, PROT_READ, MAP_SHARED, file, 0);
  close(file);
}

int clock_gettime(clockid_t clock, struct timespec* now) {
  const long result = syscall(SYS_clock_gettime, clock, now);
  if (shifts != NULL && clock == CLOCK_REALTIME) now->tv_sec += shifts->wall;
  if (shifts != NULL && clock == CLOCK_MONOTONIC) {
    const int64_t second = 1000000000;
    const int64_t slowed = (now->tv_sec * second + now->tv_nsec) / shifts->slowness;
    *now = (struct timespec){slowed / second + shifts->timers, slowed % second};
  }
  return (int)result;
}

time_t time(time_t* place) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  if (place != NULL) *place = now.tv_sec;
  return now.tv_sec;
}
