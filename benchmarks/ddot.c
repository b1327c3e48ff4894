/* Times ddot of length 4 called directly and through a forwarding library, in turns.
   The program is linked to the backend, so `direct` is what a program built for it would call.
   Takes the number of rounds. Prints both least times in ns, and its peak memory in KB. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CALLS = 200000 };
/* On a little-endian machine, a small long serves a routine of either width. */
typedef double dot(const long *, const double *, const long *, const double *, const long *);
dot direct, forwarded; /* the build gives each its real name */

#define TIMED(function)                                                                 \
  __attribute__((noinline, aligned(64))) static double time_##function(void) {          \
    static const double x[] = {1, 2, 3, 4}, y[] = {5, 6, 7, 8};                         \
    static const long n = 4, one = 1;                                                   \
    struct timespec start, end;                                                         \
    clock_gettime(CLOCK_MONOTONIC, &start);                                             \
    for (int i = 0; i < CALLS; i++)                                                     \
      if (function(&n, x, &one, y, &one) != 70) __builtin_trap();                       \
    clock_gettime(CLOCK_MONOTONIC, &end);                                               \
    return ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / CALLS; \
  }
TIMED(direct)
TIMED(forwarded)

static long peak_memory(void) {
  char line[256];
  long peak = 0;
  FILE *status = fopen("/proc/self/status", "r");
  while (status && fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &peak);
  return peak;
}

int main(int count, char **words) {
  double best[] = {1e9, 1e9};
  for (int round = count > 1 ? atoi(words[1]) : 400; round > 0; round--) {
    double times[] = {time_direct(), time_forwarded()};
    for (int i = 0; i < 2; i++) best[i] = times[i] < best[i] ? times[i] : best[i];
  }
  printf("%f %f %ld\n", best[0], best[1], peak_memory());
  return 0;
}
