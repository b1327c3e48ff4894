/* Times ddot of length 4 called directly and through a forwarding library, in turns.
   The program is linked to the backend, so `direct` is what a program built for it would call. */
#include <stdio.h>
#include <time.h>

enum { CALLS = 200000, ROUNDS = 400 };
typedef double dot(const int *, const double *, const int *, const double *, const int *);
dot direct, forwarded; /* the build gives each its real name */

#define TIMED(function)                                                                 \
  __attribute__((noinline, aligned(64))) static double time_##function(void) {          \
    static const double x[] = {1, 2, 3, 4}, y[] = {5, 6, 7, 8};                         \
    static const int n = 4, one = 1;                                                    \
    struct timespec start, end;                                                         \
    clock_gettime(CLOCK_MONOTONIC, &start);                                             \
    for (int i = 0; i < CALLS; i++)                                                     \
      if (function(&n, x, &one, y, &one) != 70) __builtin_trap();                       \
    clock_gettime(CLOCK_MONOTONIC, &end);                                               \
    return ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / CALLS; \
  }
TIMED(direct)
TIMED(forwarded)

int main(void) {
  double best[] = {1e9, 1e9};
  for (int round = 0; round < ROUNDS; round++) {
    double times[] = {time_direct(), time_forwarded()};
    for (int i = 0; i < 2; i++) best[i] = times[i] < best[i] ? times[i] : best[i];
  }
  printf("%f %f\n", best[0], best[1]);
  return 0;
}
