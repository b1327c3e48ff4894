/* The build says what CALL is. */
#include "check.h"

void cblas_dscal(int, double, double*, int);

static void f(double* x) { cblas_dscal(1, x[0], x, 1); }
static void gradient(double* x, double* dx) { __enzyme_autodiff(f, x, dx); }

int main(void) {
  double x[4] = {1, 2, 3, 4};
  CALL;
}
