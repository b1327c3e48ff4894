/* A caller as a user would write it: standard headers, standard names and gfortran's returns.
 * Each WITH_ macro names a routine that the backend has. */
#include <blasprobe_blas.h>

#include "pairs.h"

#ifdef WITHOUT_C_LIBRARY /* which the C interfaces' headers need too */
#undef BLASPROBE_HAS_CBLAS
#undef BLASPROBE_HAS_LAPACKE
#define ENTRY
#define wrong(what) 1
#else
#include "harness.h"

static int wrong(const char *what) {
  fprintf(stderr, "%s is wrong\n", what);
  return 1;
}
#endif

/* A vendor's header may declare these too, in another way. */
#define dcopy_ declared_dcopy
#define sdot_ declared_sdot
#define cdotc_ declared_cdotc
#define zdotc_ declared_zdotc
#define dgetrf_ declared_dgetrf
#if BLASPROBE_HAS_CBLAS
#include <cblas.h>
#endif
#if BLASPROBE_HAS_LAPACKE
#include <lapacke.h>
#endif
#undef dcopy_
#undef sdot_
#undef cdotc_
#undef zdotc_
#undef dgetrf_

typedef const blasprobe_int *integer;
void dcopy_(integer, const double *, integer, double *, integer);
float sdot_(integer, const float *, integer, const float *, integer);
float_pair cdotc_(integer, const void *, integer, const void *, integer);
double_pair zdotc_(integer, const void *, integer, const void *, integer);
void dgetrf_(integer, integer, double *, integer, blasprobe_int *, blasprobe_int *);

ENTRY int main(void) {
  static const blasprobe_int n[] = {2, 1, -1};
  static double x[] = {1, 2, 3, 4}, y[4], a[] = {1, 4, 2, 5}, b[] = {1, 4, 2, 5};
  static float s[] = {3, 4, 1, 2};
  static blasprobe_int pivots[4], info[2];
#ifdef WITH_dcopy
  dcopy_(n, x, n + 2, y, n + 1);
  if (y[0] != 2) return wrong("dcopy_");
#endif
#ifdef WITH_sdot
  if (sdot_(n, s, n + 1, s, n + 1) != 25) return wrong("sdot_");
#endif
#ifdef WITH_cdotc
  if (cdotc_(n, s, n + 1, s, n + 1).real != 30) return wrong("cdotc_");
#endif
#ifdef WITH_zdotc
  if (zdotc_(n, x, n + 1, x, n + 1).real != 30) return wrong("zdotc_");
#endif
#ifdef WITH_dgetrf
  dgetrf_(n, n, a, n, pivots, info);
  if (pivots[0] != 2 || pivots[1] != 2) return wrong("dgetrf_");
#endif
#if BLASPROBE_HAS_CBLAS && defined(WITH_cblas_dcopy)
  cblas_dcopy(2, x + 2, -1, y, 1); /* -1 shows a prototype of the wrong width */
  if (y[0] != 4) return wrong("cblas_dcopy");
#endif
#if BLASPROBE_HAS_LAPACKE && defined(WITH_LAPACKE_dgetrf)
  static lapack_int rows[4];
  if (sizeof *rows != sizeof *n) return wrong("the size of lapack_int");
  if (LAPACKE_dgetrf(LAPACK_COL_MAJOR, 2, 2, b, 2, rows) || rows[0] != 2 || rows[1] != 2)
    return wrong("LAPACKE_dgetrf");
#endif
  return 0;
}
