/* Times starting a program and waiting for it, in turns under each LD_PRELOAD that is given.
   Usage: preload_start PROGRAM PRELOAD...; prints each shortest time in microseconds. */
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>

enum { ROUNDS = 1000 };

int main(int count, char **words) {
  double best[count];
  for (int round = 0; round < ROUNDS; round++)
    for (int i = 2; i < count; i++) {
      char setting[8192], *environment[] = {setting, 0}, *arguments[] = {words[1], 0};
      snprintf(setting, sizeof setting, "LD_PRELOAD=%s", words[i]);
      struct timespec start, end;
      pid_t child;
      int status;
      clock_gettime(CLOCK_MONOTONIC, &start);
      if (posix_spawn(&child, words[1], 0, 0, arguments, environment) ||
          waitpid(child, &status, 0) < 0 || status)
        return 1;
      clock_gettime(CLOCK_MONOTONIC, &end);
      double time = (end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3;
      best[i] = round == 0 || time < best[i] ? time : best[i];
    }
  for (int i = 2; i < count; i++) printf("%f\n", best[i]);
  return 0;
}
