/* Times starting a program and waiting for it, in turns under each LD_PRELOAD that is given.
   Usage: preload_start PROGRAM PRELOAD...; prints each median in microseconds. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>

enum { ROUNDS = 1001, MOST = 8 };

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **words) {
  static double times[MOST][ROUNDS];
  int cases = count - 2 < MOST ? count - 2 : MOST;
  for (int round = 0; round < ROUNDS; round++)
    for (int i = 0; i < cases; i++) {
      char setting[8192], *environment[] = {setting, 0}, *arguments[] = {words[1], 0};
      snprintf(setting, sizeof setting, "LD_PRELOAD=%s", words[2 + i]);
      struct timespec start, end;
      pid_t child;
      int status;
      clock_gettime(CLOCK_MONOTONIC, &start);
      if (posix_spawn(&child, words[1], 0, 0, arguments, environment) ||
          waitpid(child, &status, 0) < 0 || status)
        return 1;
      clock_gettime(CLOCK_MONOTONIC, &end);
      times[i][round] = (end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3;
    }
  for (int i = 0; i < cases; i++) {
    qsort(times[i], ROUNDS, sizeof(double), ascending);
    printf("%f\n", times[i][ROUNDS / 2]);
  }
  return 0;
}
