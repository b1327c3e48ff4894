/* Pivots, `info` and workspace of 64 bits. */
#include "check.h"

void dgesv_64_(long*, long*, double*, long*, long*, double*, long*, long*);
void dsyevd_64_(char*, char*, long*, double*, long*, double*, double*, long*, long*, long*, long*);

static double solve_then_decompose(double* x) {
  long n = 3, pivots[3], length = 99, iwork[99], info = -1, other = -1;
  double w[3], work[99];
  dgesv_64_(&n, &n, x, &n, pivots, x + 9, &n, &info);
  dsyevd_64_("V", "U", &n, x + 9, &n, w, work, &length, iwork, &length, &other);
  return info || other ? 0 : w[0] + x[9] * x[10] + x[4];
}

int main(void) {
  CHECK_GRADIENT(solve_then_decompose, 18);
  return finish();
}
