/* Solves a 2x2 system with LAPACK, under the standard names, whatever the backend calls them. */
#include <blasprobe_blas.h>
#include <stdio.h>

void dgesv_(const blasprobe_int *n, const blasprobe_int *nrhs, double *a, const blasprobe_int *lda,
            blasprobe_int *pivots, double *b, const blasprobe_int *ldb, blasprobe_int *info);

int main(void) {
  const blasprobe_int n = 2, nrhs = 1;
  blasprobe_int pivots[2], info;
  double a[] = {2, 1, 1, 3}, b[] = {4, 7};
  dgesv_(&n, &nrhs, a, &n, pivots, b, &n, &info);
  printf("x = (%g, %g), on %s\n", b[0], b[1], BLASPROBE_BACKEND);
  return info != 0 || b[0] != 1 || b[1] != 2;
}
