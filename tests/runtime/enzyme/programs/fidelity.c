/* The fidelity of a normalised two-qubit state with the ground state. The build chooses the names.
 */
#include "check.h"

#ifndef INT
#define INT int
#define DOTC cblas_zdotc_sub
#define NRM2 dznrm2_
#endif

BEGIN_C
void DOTC(INT n, const void* x, INT incx, const void* y, INT incy, void* result);
double NRM2(const INT* n, const void* x, const INT* incx);
END_C

static double fidelity(const double* p) {
  static const double gg[8] = {0, 0, 0, 0, 0, 0, 1, 0}, ee[8] = {1, 0, 0, 0, 0, 0, 0, 0};
  INT n = 4, one = 1;
  double psi[8], overlap[2];
  for (int i = 0; i < 8; ++i) psi[i] = p[0] * gg[i] + p[1] * ee[i];
  double norm = NRM2(&n, psi, &one);
  for (int i = 0; i < 8; ++i) psi[i] /= norm;
  DOTC(n, psi, 1, gg, 1, overlap);
  return __builtin_sqrt(overlap[0] * overlap[0] + overlap[1] * overlap[1]);
}

int main(void) {
  double p[2] = {0.3, 0.4}, wanted[2] = {1.28, -0.96}, gradient[2] = {0, 0}, dp[2];
  expect("value", fidelity(p), 0.6, 1e-14);
  __enzyme_autodiff((void*)fidelity, p, gradient);
  for (int i = 0; i < 2; ++i) {
    expect("reverse", gradient[i], wanted[i], 1e-14);
    expect("forward", __enzyme_fwddiff((void*)fidelity, p, unit(dp, 2, i)), wanted[i], 1e-14);
  }
  return finish();
}
