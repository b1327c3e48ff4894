/* OpenBLAS's thread functions, on this backend's own, whose integers may have either width.
   openblas.c.j2 has the tables. */
#ifdef _WIN32
__declspec(dllimport) unsigned long __stdcall GetActiveProcessorCount(unsigned short group);

OFFERED int openblas_get_num_procs(void) { return (int)GetActiveProcessorCount(0xFFFF); }
#else
#include <unistd.h>

OFFERED int openblas_get_num_procs(void) { return (int)sysconf(_SC_NPROCESSORS_ONLN); }
#endif

OFFERED void openblas_set_num_threads(int count) {
  void (*set)(long long);
  if (count < 1) count = openblas_get_num_procs();
#define SET_BY(function) \
  if ((set = function)) set(count);
  SETTERS
}

OFFERED int openblas_get_num_threads(void) {
  int (*get)(void) = GETTER;
  int count = get ? get() : 1;
  return count < 1 ? 1 : count;
}

OFFERED int openblas_get_parallel(void) { return PARALLEL; }
OFFERED const char *openblas_get_corename(void) { return "unknown"; }
OFFERED const char *openblas_get_config(void) { return CONFIG; }

OFFERED void openblas_set_num_threads_(const int *count) { openblas_set_num_threads(*count); }
OFFERED long long openblas_get_num_threads_(void) { return openblas_get_num_threads(); }
OFFERED long long openblas_get_num_procs_(void) { return openblas_get_num_procs(); }
OFFERED long long openblas_get_parallel_(void) { return openblas_get_parallel(); }
