/* What every driver needs. ending.py and conversation.py read the reports. */
#pragma once
#include <stdio.h>

/* Starts a report, on a line of its own whatever the backend has printed. A newline ends it. */
#define REPORT(...) printf("\n@blasprobe " __VA_ARGS__)

/* The function that was linked under this name, or NULL. workshop.py generates it. */
void *blasprobe_find(const char *name);

#ifdef _WIN32
#include "modules.h"

#define ENTRY __declspec(dllexport) /* a plug-in's host looks it up */

/* A backend that crashes is reported, and opens no dialog. */
static inline void forbid_core_dumps(void) { SetErrorMode(0x8003); }
#else
#include <sys/resource.h>
#include <time.h>

#define ENTRY

/* A backend that crashes is reported, and leaves no file behind. */
static inline void forbid_core_dumps(void) { setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); }

static inline double seconds_on(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}
#endif
