/* Takes the name of a BLAS that is not installed, so that its callers load. The forwarding library
   takes their calls. stand_in.c.j2 has the names. */
#include "loader.c"

/* The forwarding library follows this, as it does OpenBLAS's own. Zero is no limit. */
int blas_cpu_number;

__attribute__((visibility("hidden"))) void stand_in_set_threads(long long count) {
  blas_cpu_number = count;
}

__attribute__((visibility("hidden"))) int stand_in_get_threads(void) {
  return blas_cpu_number ? blas_cpu_number : sysconf(_SC_NPROCESSORS_ONLN);
}

/* As the start-up code of any other library does: see loads.h. */
__attribute__((constructor)) static void start(void) {
  extern void blasprobe_starting(const void *) __attribute__((weak));
  if (blasprobe_starting) blasprobe_starting(generated);
}

__attribute__((used)) static void unserved(void) {
  LOADER_STOP("the backend cannot take this call, and %s is not installed", SONAME);
}
