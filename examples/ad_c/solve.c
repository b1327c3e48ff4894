// g = sum((A A^T + I)^-1 X) by Cholesky, and its gradient: the routines in order, then their
// reverse rules in the opposite order. Matrices are column-major.
#include <blasprobe_ad.h>
#include <stdio.h>
#include <stdlib.h>

static void must(blasprobe_ad_status status) {
  if (status == BLASPROBE_AD_OK) return;
  fprintf(stderr, "%s %s\n", blasprobe_ad_message(status), blasprobe_ad_culprit());
  exit(1);
}

int main(void) {
  const double one = 1, a[] = {0.6714, 0.115545, 0.765626, 0.08158};
  double x[] = {0.841836, 0.0793566, 0.62481, 0.235749, 0.296653, 0.0785191};
  double s[] = {1, 0, 0, 1}, g = 0;

  must(blasprobe_ad_dsyrk('L', 'N', 2, 2, &one, a, 2, &one, s, 2));  // s = A A^T + I
  must(blasprobe_ad_dpotrf('L', 2, s, 2, NULL));                     // s = its factor
  must(blasprobe_ad_dpotrs('L', 2, 3, s, 2, x, 2, NULL));            // x = the solution
  must(blasprobe_ad_ddot(6, x, 1, &one, 0, &g));                     // g = its sum

  // A null shadow marks a constant, and a value that no active operand needs may be null too.
  double dg = 1, dx[6] = {0}, ds[4] = {0}, da[4] = {0};
  must(blasprobe_ad_ddot_vjp(6, NULL, 1, dx, 1, &one, 0, NULL, 0, &dg, 0));
  must(blasprobe_ad_dpotrs_vjp('L', 2, 3, s, 2, ds, 2, x, 2, dx, 2, 0));
  must(blasprobe_ad_dpotrf_vjp('L', 2, s, 2, ds, 2, 0));
  must(blasprobe_ad_dsyrk_vjp('L', 'N', 2, 2, &one, NULL, a, 2, da, 2, &one, NULL, NULL, 2, ds, 2,
                              0));

  printf("g  = %.5f\n", g);
  printf("dA = [[%.5f, %.5f], [%.5f, %.5f]]\n", da[0], da[2], da[1], da[3]);
  printf("dX = rows of %.5f and %.5f\n", dx[0], dx[1]);
  return 0;
}
